import os

import openapi_spec_validator
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.api.calls import items

# For a longer search: FUZZ_EXAMPLES=300 pytest tests/api/test_schema.py
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "6"))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_the_schema_is_valid_and_describes_the_bodies_that_are_streamed(site):
    schema = site.ask("GET", "/openapi.json")
    openapi_spec_validator.validate(schema)
    for route in ("tasks", "experts", "evaluations", "classify", "answer"):
        body = schema["paths"][f"/v1/models/{{model}}/{route}"]["post"]["requestBody"]
        assert len(body["content"]) == 2


@pytest.fixture
def real_names(site, taught):
    """Without names that exist, nearly every request would end at a 404."""
    site.ask("PUT", f"/v1/models/{taught}/aliases/stable", json={"version": 1})
    return {
        "model": taught,
        "task": "warm",
        "version": 1,
        "alias": "stable",
        "job_id": items(site, "/v1/jobs", model=taught)[0]["id"],
        "digest": items(site, f"/v1/models/{taught}/tasks/warm/examples")[0]["media"],
    }


def test_generated_requests_get_the_schemas_answers_and_never_a_500(site, real_names, tiny_clip):
    schema = schemathesis.openapi.from_url(f"{site.url}/openapi.json")
    operations = [found.ok() for found in schema.get_all_operations()]
    assert len(operations) > 30
    # Those that look come first, and those that take things away last.
    operations.sort(key=lambda o: (o.method != "get", o.method == "delete", -len(o.path)))
    for operation in operations:

        @settings(
            max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
        )
        @given(
            case=st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode]),
            invented=st.sampled_from([None, None, *real_names]),
        )
        def send(case, invented):
            for name in case.path_parameters.keys() - {invented}:
                case.path_parameters[name] = real_names[name]
            if isinstance(case.body, dict) and case.path == "/v1/models":
                case.body["backbone"] = tiny_clip  # any other would be looked for
            case.call_and_validate(checks=CHECKS, timeout=300)

        send()
    assert "request failed" not in site.log.read_text()
