"""A tiny ONNX embedding model and small PDFs, built on the spot."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# The words of a group share one direction, so they match by meaning and never by spelling.
MEANINGS = [
    ["overflow", "overrun"],
    ["password", "credential"],
    ["traversal", "escape"],
    ["crash", "outage"],
    ["certificate", "tls"],
]


def embedding_model(folder, meanings=MEANINGS):
    """Writes the model, and returns the `triage.embedding` settings that use it."""
    vocabulary = ["[UNK]", *(word for group in meanings for word in group)]
    axes = [0, *(axis for axis, group in enumerate(meanings, 1) for _ in group)]
    table = np.eye(len(meanings) + 1, dtype=np.float32)[axes]
    table[0] *= 0.001
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
        "words",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, [1, "tokens", table.shape[1]])],
        [numpy_helper.from_array(table, "table")],
    )
    (folder / "onnx").mkdir(parents=True)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "onnx/model.onnx")
    words = {word: number for number, word in enumerate(vocabulary)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "vocab": words,
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return {"name": str(folder), "threads": 1}


def pdf(*pages):
    """A page is its text, or None for one that holds only a picture, as a scan does."""
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    for text in pages:
        lines = " ".join(f"({line}) '" for line in (text or "").splitlines())
        drawing = f"BT /F 9 Tf 12 TL 40 800 Td {lines} ET" if text else "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 850]/Contents {len(objects) + 2} 0 R"
            "/Resources<</Font<</F 3 0 R>>>>>>",
            f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
        ]
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(len(pages)))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + trailer).encode()


def directly(name, work, /):
    """Runs a step with no flow around it."""
    return work()
