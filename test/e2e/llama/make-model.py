"""Writes a tiny Llama whose next token depends only on the last, so that a real server says known things.

Usage: python make-model.py <file>
"""

import sys
from itertools import pairwise

import gguf
import numpy as np

WIDTH = 32

# The template tells the server how tools are called, and that a reply has at most one call.
TEMPLATE = (
    "{% if tools %}<|im_start|>system\n<tools>{% for tool in tools %}{{ tool | tojson }}{% endfor %}</tools>"
    "<|im_end|>\n{% endif %}"
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content or '' }}"
    "{% for call in (message.tool_calls or [])[:1] %}<tool_call>\n"
    '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}\n</tool_call>'
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    # A blank line makes the model talk. Without one, it calls a tool.
    "{% if not tools or messages[-1].role == 'tool' %}{{ '\\n' }}{% endif %}{% endif %}"
)

END = "<|im_end|>"
# The server's grammar finishes a call once this token has opened it.
OPENS_CALL = '<tool_call>\n{"name":'
# The two bytes of the last letter are tokens of their own, so a stream has to hold the first one back.
SENTENCE = ["<0x0A>", "Sunny", "▁in", "▁Troms", "<0xC3>", "<0xB8>"]
# This token ends the template's last word, "assistant".
BEGINS_REPLY = "t\n"
NEXT = {BEGINS_REPLY: OPENS_CALL, **dict(pairwise(SENTENCE))}

Kind = gguf.TokenType
KINDS = {
    "<unk>": Kind.UNKNOWN,
    "<|im_start|>": Kind.CONTROL,
    END: Kind.CONTROL,
    **dict.fromkeys([BEGINS_REPLY, OPENS_CALL, *SENTENCE], Kind.NORMAL),
    **{f"<0x{byte:02X}>": Kind.BYTE for byte in range(256)},
    "▁": Kind.NORMAL,
}
TOKENS = list(KINDS)

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(2048)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(WIDTH)
writer.add_block_count(1)
writer.add_head_count(1)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_tokenizer_model("llama")
writer.add_token_list(TOKENS)
writer.add_token_types(list(KINDS.values()))
writer.add_token_scores([0.0] * len(TOKENS))
writer.add_bos_token_id(1)
writer.add_eos_token_id(2)
writer.add_add_space_prefix(False)
writer.add_chat_template(TEMPLATE)

# Each token of NEXT has a dimension of its own, and all others share the first.
embedding = np.zeros((len(TOKENS), WIDTH), np.float32)
output = np.zeros_like(embedding)
dimensions = {token: number for number, token in enumerate(NEXT, 1)}
for row, token in enumerate(TOKENS):
    embedding[row, dimensions.get(token, 0)] = 1
for token, following in NEXT.items():
    output[TOKENS.index(following), dimensions[token]] = 10
# The model ends its reply when it has nothing else to say, or may not say it.
output[TOKENS.index(END)] = 5
writer.add_tensor("token_embd.weight", embedding)
writer.add_tensor("output.weight", output)

# The one layer adds nothing to what passes through it.
for name in ["output", "blk.0.attn", "blk.0.ffn"]:
    writer.add_tensor(f"{name}_norm.weight", np.ones(WIDTH, np.float32))
for name in ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]:
    writer.add_tensor(f"blk.0.{name}.weight", np.zeros((WIDTH, WIDTH), np.float32))

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
