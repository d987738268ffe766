//! `baton validate`.

use std::path::{Path, PathBuf};

use baton_sop::{Diagnostic, Project, Report, Role, Severity};
use serde::Serialize;

use crate::context::Context;
use crate::definitions::{self, Library};
use crate::exit::Quiet;
use crate::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// SOPs, roles (.md) and project.yaml
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Finding {
    file: PathBuf,
    line: usize,
    column: usize,
    severity: &'static str,
    message: String,
    remedy: String,
}

pub fn run(context: &Context, Arguments { files }: Arguments) -> anyhow::Result<()> {
    let mut findings = Vec::new();
    let mut all_valid = true;
    for file in files {
        let checked = check(&file)?;
        all_valid &= checked.is_ok();
        let (Ok(report) | Err(report)) = &checked;
        if context.json {
            findings.extend(report.diagnostics().iter().map(|diagnostic| Finding::new(&file, report, diagnostic)));
            continue;
        }
        definitions::warn(report);
        if checked.is_ok() {
            say!("{} is valid.", file.display())?;
        }
    }
    if context.json {
        print::json(&findings)?;
    }
    if all_valid { Ok(()) } else { Err(Quiet::INVALID.into()) }
}

/// The inner result has the warnings of a valid file, or all that is wrong with another.
fn check(path: &Path) -> anyhow::Result<Result<Report, Report>> {
    let file = definitions::read(path)?;
    if definitions::has_extension(path, &["md"]) {
        return Ok(Role::load(&file.path, &file.content).map(|loaded| loaded.warnings));
    }
    // An SOP may be called `project` too.
    if path.file_stem().is_some_and(|stem| stem == "project")
        && !path.parent().is_some_and(|folder| folder.ends_with("sops"))
    {
        return Ok(Project::load(&file.path, &file.content).map(|loaded| loaded.warnings));
    }
    Ok(Library::for_file(path, &std::env::current_dir()?).load_sop(&file).map(|loaded| loaded.warnings))
}

impl Finding {
    fn new(file: &Path, report: &Report, diagnostic: &Diagnostic) -> Self {
        let (line, column) = report.position(diagnostic);
        let severity = match diagnostic.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        Self {
            file: file.to_owned(),
            line,
            column,
            severity,
            message: diagnostic.message.clone(),
            remedy: diagnostic.remedy.clone(),
        }
    }
}
