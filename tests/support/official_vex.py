"""Checks a VEX document by its standard's own rules. `make validators` installs them."""

import hashlib
import json
import subprocess
from pathlib import Path

import jsonschema
import pytest

_INSTALLED = Path(__file__).parents[2] / ".venv/validators"
# Of openvex_json_schema.json in openvex/spec, for version 0.2.0.
_OPENVEX_SHA256 = "9373597734ed1d3ea5161a8b46d3866c4a8cfe76fd632fdd16aef01fb34b3238"
_CSAF = """
import { readFileSync } from "node:fs";
import * as strictSchemaAndMandatoryTests from "@secvisogram/csaf-validator-lib/basic.js";
import validate from "@secvisogram/csaf-validator-lib/validate.js";

const objections = [];
for (const document of JSON.parse(readFileSync(0))) {
    const { tests } = await validate(Object.values(strictSchemaAndMandatoryTests), document);
    objections.push(tests.filter((test) => !test.isValid).map((test) => JSON.stringify(test)).join("\\n"));
}
console.log(JSON.stringify(objections));
"""


def _installed(path):
    if not (_INSTALLED / path).exists():
        pytest.skip("`make validators` has not been run")
    return _INSTALLED / path


def _openvex(documents):
    schema = _installed("python/fixproof/schemas/official/openvex.schema.json").read_bytes()
    assert hashlib.sha256(schema).hexdigest() == _OPENVEX_SHA256
    validator = jsonschema.Draft202012Validator(json.loads(schema), format_checker=jsonschema.FormatChecker())
    return ["\n".join(error.message for error in validator.iter_errors(each)) for each in documents]


def _csaf(documents):
    argv, folder = ["node", "--input-type=module", "--eval", _CSAF], _installed("node_modules").parent
    return json.loads(subprocess.check_output(argv, input=json.dumps(documents).encode(), cwd=folder))


def objections(form, *documents):
    """A text for each document, which is empty if it is valid. The CSAF validator takes seconds to start."""
    return {"openvex": _openvex, "csaf": _csaf}[form](documents)
