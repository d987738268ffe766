//! `baton check --install-hook` and `--ci`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::bail;
use baton_checks::git;

use super::checkout::Checkout;
use crate::exit::usage;
use crate::files::write;

const CHECK: &str = "baton check --staged";

const GITHUB: &str = r#"# .github/workflows/baton.yml, or .gitea/workflows/baton.yml. The runner needs `baton` on its PATH.
name: baton
on: pull_request
jobs:
  check:
    runs-on: self-hosted
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: baton check --since "$BASE" --rules-from "$BASE"
      - run: baton drift --since "$BASE" --rules-from "$BASE"
"#;

const GITLAB: &str = r#"# For .gitlab-ci.yml. The runner needs `baton` on its PATH.
baton:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    BASE: $CI_MERGE_REQUEST_DIFF_BASE_SHA
  script:
    - baton check --since "$BASE" --rules-from "$BASE"
    - baton drift --since "$BASE" --rules-from "$BASE"
"#;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Ci {
    Github,
    Gitea,
    Gitlab,
}

impl Ci {
    pub fn job(self) -> &'static str {
        match self {
            Self::Github | Self::Gitea => GITHUB,
            Self::Gitlab => GITLAB,
        }
    }
}

pub fn install(Checkout { top }: &Checkout) -> anyhow::Result<()> {
    let path = git::ask(top, ["rev-parse", "--git-path", "hooks/pre-commit"]);
    let path = top.join(path.map_err(|_| usage("a hook needs a git repository: run this in one"))?);
    match fs::read(&path) {
        Ok(text) if String::from_utf8_lossy(&text).contains(CHECK) => note!("{} has it already.", path.display()),
        Ok(_) => bail!("{} is there already, and stays as it is: add the line `{CHECK} || exit 1`", path.display()),
        Err(_) => {
            write(&path, format!("#!/bin/sh\n# `git commit --no-verify` skips this.\nexec {CHECK}\n").as_bytes())?;
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
            note!("Wrote {}. A commit now fails if it adds a finding.", path.display());
        }
    }
    Ok(())
}
