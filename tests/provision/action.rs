//! The GitHub Action.

use gpuroot::store;
use gpuroot::toolchain::PackageSet;
use serde_json::{Value, json};

use crate::common::{Expect, SETTINGS, Scratch, repository};
use crate::nginx::docs_block;

const ACTIONLINT: &str = r#"
version = "1.7.12"

[[packages]]
file = "actionlint-1.7.12-h8bc977c_0.conda"
sha256 = "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209"
keep = ["bin/actionlint"]
"#;

#[test]
fn the_action_and_the_workflow_in_the_docs_pass_actionlint() {
    let packages: PackageSet = toml::from_str(ACTIONLINT).unwrap();
    let dir = packages.dir("actionlint", &SETTINGS.home);
    store::ensure_install(&dir, |staging| packages.unpack_into(staging, &SETTINGS)).unwrap();

    let (s, text) = (Scratch::new(), fs_err::read_to_string(repository("action.yml")).unwrap());
    s.write(".git/HEAD", "");
    s.write("action.yml", &text);
    s.write(".github/workflows/docs.yml", docs_block("yaml").replace("OWNER/gpuroot@COMMIT", "./"));
    // actionlint reads the steps of workflows only, so the action's become one.
    let action: Value = serde_norway::from_str(&text).unwrap();
    let inputs = action["inputs"].as_object().unwrap().keys().map(|name| (name.clone(), json!({ "type": "string" })));
    let workflow = json!({
        "on": { "workflow_call": { "inputs": inputs.collect::<Value>() } },
        "jobs": { "action": { "runs-on": "ubuntu-latest", "steps": action["runs"]["steps"] } },
    });
    s.write(".github/workflows/steps.yml", serde_norway::to_string(&workflow).unwrap());
    s.command(dir.join("bin/actionlint"), "").is_quiet();
}
