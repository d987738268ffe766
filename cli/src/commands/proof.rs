//! `baton proof`. Its variables are SINCE, INSTALL, TEST and EXEMPT.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, ensure};
use baton_checks::{Change, Flag, Receipt, Trial, Trials};

use crate::print;
use crate::step::verdict::{Decision, Remark, Verdict, Weight};
use crate::step::{bash, variable, workspace};

const TRIAL: &str = "trial.json";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put the workspace back as it was before the change
    Undo {
        /// Leave the change's tests in it
        #[arg(long)]
        keep_tests: bool,
    },
    /// Install, run the tests, and write what came of it to /baton/out
    Try,
    /// Print a verdict on the three trials in /baton/inputs, with the receipt as its output
    Judge,
}

pub fn run(command: Command) -> anyhow::Result<()> {
    let workspace = workspace()?;
    let change = || Change::in_workspace(&workspace, &variable("SINCE"));
    match command {
        Command::Undo { keep_tests: false } => Ok(change()?.undo()?),
        Command::Undo { keep_tests: true } => Ok(change()?.undo_all_but_tests()?),
        Command::Try => {
            // Tests that fail for want of their dependencies would pass for proof.
            ensure!(bash(&variable("INSTALL")).status()?.success(), "the install failed");
            let trial = Trial::run(&variable("TEST"), &workspace, Path::new("/tmp/reports"))?;
            Ok(fs::write(Path::new("/baton/out").join(TRIAL), serde_json::to_vec(&trial)?)?)
        }
        Command::Judge => {
            let trials =
                Trials { base: trial_of("base")?, new_tests: trial_of("new_tests")?, change: trial_of("change")? };
            judge(&Receipt::of(&change()?, &trials, &variable("TEST"), &variable("EXEMPT")))
        }
    }
}

fn trial_of(node: &str) -> anyhow::Result<Trial> {
    let path = Path::new("/baton/inputs").join(node).join(TRIAL);
    Ok(serde_json::from_slice(&fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?)?)
}

fn judge(receipt: &Receipt) -> anyhow::Result<()> {
    note!("{receipt}");
    let remark = |Flag { title, file, line }: &Flag| Remark {
        title: title.clone(),
        severity: Weight::High,
        category: "tests".to_owned(),
        file: file.clone(),
        line: line.unwrap_or(0),
        detail: String::new(),
    };
    let mut verdict = match &receipt.objection {
        Some(objection) => Verdict::new(Decision::Reject, objection),
        None => Verdict::new(Decision::Pass, "the proof holds"),
    };
    verdict.add_findings(receipt.flags.iter().map(remark));
    verdict.outputs.insert("receipt".to_owned(), receipt.to_string().into());
    print::json(&verdict)
}
