//! `baton spec`.

mod sync;
mod tasks;

use baton_checks::spec::{DOCUMENTS, Spec, file_of};
use baton_checks::{Inspection, Scope};

use super::analysis::checkout::Checkout;
use super::analysis::verdict;
use crate::context::Context;
use crate::exit::Quiet;
use crate::{files, print};

const TEMPLATES: &str = ".baton/templates/spec";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start the documents that .baton/spec lacks, from their templates; `baton run spec` has an agent write them
    New,
    /// Find what is unwritten or inconsistent in the spec itself
    Check,
    /// Add a task to the backlog for each step of the plan that has none
    Tasks,
    /// List each drift, and settle it: amend the spec, or file a task to mend the code
    Sync(sync::Arguments),
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let checkout = Checkout::here()?;
    match command {
        Command::New => new(context, &checkout),
        Command::Check => check(context, &checkout),
        Command::Tasks => tasks::add(context, &checkout).await,
        Command::Sync(arguments) => sync::run(context, &checkout, arguments).await,
    }
}

fn new(context: &Context, checkout: &Checkout) -> anyhow::Result<()> {
    let (tree, mut files) = (checkout.tree()?, Vec::new());
    for name in DOCUMENTS {
        let own = Some(tree.text_of_definition(&format!("{TEMPLATES}/{name}.md"))?).filter(|text| !text.is_empty());
        let built_in = || baton_catalog::spec_template(name).to_owned();
        files.push((checkout.top.join(file_of(name)), own.unwrap_or_else(built_in)));
    }
    let written = files::write_missing(&checkout.top, files)?;
    if context.json {
        return print::json(&serde_json::json!({ "written": written }));
    }
    note!("`baton spec check` lists what is left to write.");
    Ok(())
}

fn check(context: &Context, checkout: &Checkout) -> anyhow::Result<()> {
    let Inspection { tree, guardrails, .. } = checkout.inspection(&Scope::default())?;
    let report = Spec::of(&tree)?.lint(&tree, &guardrails.settings);
    if context.json { print::json(&report) } else { print::report(&report) }?;
    verdict::of_report(&report, report.findings.len(), false)?;
    if report.findings.is_empty() { Ok(()) } else { Err(Quiet::FAILED.into()) }
}
