"""Neo4j's own parser and semantic analysis, from npm, in place of a Neo4j server."""

import json
import os
import shutil
import subprocess

import pytest

_SCRIPT = """
const {lintCypherQuery, testData} = require("@neo4j-cypher/language-support");
const {functions, procedures} = testData.mockSchema;
const found = JSON.parse(require("fs").readFileSync(0, "utf8")).map(query => {
    const parameters = Object.fromEntries([...query.matchAll(/\\$(\\w+)/g)].map(m => [m[1], null]));
    const schema = {functions, procedures, parameters, defaultLanguage: "CYPHER 5"};
    const errors = lintCypherQuery(query, schema).filter(each => each.severity === 1);
    return errors.map(each => each.message);
});
console.log(JSON.stringify(found));
"""
_WRONG = ["MATCH (a) RETURN b", "RETURN list_sum([1])", "MATCH ()-[* SHORTEST]->() RETURN 1"]


def complaints(queries):
    """The errors of each query that has any."""
    asked = [*_WRONG, *queries]
    if shutil.which("node"):
        run = subprocess.run(
            ["node", "-e", _SCRIPT], input=json.dumps(asked), capture_output=True, text=True
        )
        if "Cannot find module" not in run.stderr:
            assert run.returncode == 0, run.stderr
            found = json.loads(run.stdout)
            assert all(found[: len(_WRONG)]), "the analyser lets anything through"
            return {
                q: errors
                for q, errors in zip(asked, found, strict=True)
                if errors and q not in _WRONG
            }
    absent = pytest.fail if os.environ.get("CI") else pytest.skip
    return absent("needs Node.js, and Neo4j's analyser on NODE_PATH as .ci/run installs it")
