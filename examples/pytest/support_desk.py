"""A support desk with a module-level client and an agent. Only `replay_tool` knows of respool."""

import uuid

from agents import Agent, Runner, function_tool
from openai import OpenAI

from respool import replay_tool

client = OpenAI()


def triage(message: str) -> str:
    instructions = "Answer with one word: billing or shipping."
    return client.responses.create(model="gpt-5-mini", instructions=instructions, input=message).output_text


@function_tool
@replay_tool
async def issue_refund(order_id: int, amount: float) -> dict[str, str | float]:
    """Pays an order's price back."""
    print(f"Paying back ${amount} for order {order_id}")
    return {"reference": f"RF-{uuid.uuid4().hex[:8]}", "amount": amount}


refunds = Agent(name="Refunds", model="gpt-5-mini", instructions="Refund late orders.", tools=[issue_refund])


async def answer(message: str) -> str:
    return str((await Runner.run(refunds, message)).final_output)
