//! Someone who follows the manual in a checkout, with `baton` on their PATH.

use serde_json::{Value, json};

use super::example::Example;
use crate::harness::{Background, Model, Repo, Status, Step, World, until};

pub const PROJECT_FILE: &str = ".baton/project.yaml";

impl World {
    pub(super) fn reader() -> Self {
        let mut world = Self::new();
        world.put_baton_on_path();
        world.repo(&[("Makefile", "test:\n\ttest -s README.md\n")]);
        world
    }

    pub(super) fn put_baton_on_path(&mut self) {
        std::fs::create_dir(self.path("bin")).unwrap();
        std::os::unix::fs::symlink(self.binary(), self.path("bin/baton")).unwrap();
        self.add_to_path(self.path("bin"));
    }

    pub(super) fn checkout(&self) -> Repo<'_> {
        self.repo_at("repo")
    }

    /// Stands in for a program that the page leaves to the reader.
    pub(super) fn provide(&self, program: &str, script: &str) {
        let name = format!("bin/{program}");
        self.write(&name, format!("#!/bin/sh\n{script}\n"));
        self.set_mode(&name, 0o755);
    }

    pub(super) fn configure(&self, settings: &Example) {
        self.write("home/baton.toml", &settings.text);
    }

    pub(super) fn begin(&self, example: &Example) -> Background {
        let mut bash = self.program("bash");
        bash.args(["-euo", "pipefail", "-c", &example.text]).current_dir(self.path("repo"));
        self.background(bash)
    }

    /// Every command must succeed. Returns their stdout.
    #[track_caller]
    pub(super) fn type_in(&self, example: &Example) -> String {
        self.begin(example).wait().ok()
    }

    /// The same, while the reader approves whatever asks.
    #[track_caller]
    pub(super) fn type_in_and_approve(&self, example: &Example) -> String {
        let mut shell = self.begin(example);
        until("the example", || {
            let inbox: Vec<Value> = serde_json::from_str(&self.baton(&["inbox", "--json"]).stdout).unwrap_or_default();
            for item in inbox {
                self.baton(&["approve", item["run"].as_str().unwrap(), item["node"].as_str().unwrap()]);
            }
            shell.has_ended()
        });
        shell.wait().ok()
    }

    /// Runs an SOP with these keys on the checkout.
    #[track_caller]
    pub(super) fn try_sop(&self, keys: &str, options: &[&str]) -> Status {
        self.succeed(&self.sop(keys), &[&self.checkout().as_source(), options].concat())
    }

    /// Gives the project a model that does each built-in role's part.
    pub(super) fn hire_model(&self) -> Model {
        let model = Model::by_rule(steps_for);
        model.add_account(self, &[]);
        model
    }
}

fn steps_for(request: &str) -> Vec<Step> {
    let asks = |words: &str| request.contains(words);
    let write_spec = "cd .baton/spec; for file in *.md; do echo None. > $file; done
        printf '## R-1: List bicycles\\n- Status: planned\\n' > requirements.md
        printf '## P-1: Write the list\\n- Serves: R-1\\n' > plan.md";
    match () {
        () if asks("Work out what this feature must do") => vec![Step::pass(json!({ "criteria": ["It exports."] }))],
        () if asks("Design this feature") => vec![Step::shell("echo A plan > /baton/out/design.md"), pass()],
        () if asks("Write the spec for this") => vec![Step::shell(write_spec)],
        () if asks("You review a change") || asks("Missing evidence counts as bad news") => vec![pass()],
        () if asks("later agents should know") => vec![Step::pass(json!({ "lessons": [] }))],
        () => vec![Step::shell("echo more >> change.txt")],
    }
}

fn pass() -> Step {
    Step::pass(json!({}))
}
