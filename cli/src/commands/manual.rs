//! `baton completions`, `baton man` and `baton schema`, each made from the definitions in the code.

use std::path::PathBuf;

use anyhow::Context;
use baton_sop::schema;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::arguments::Arguments;
use crate::print;

#[derive(clap::Args)]
pub struct Completions {
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// The folder to write the pages to
    folder: PathBuf,
}

#[derive(clap::Args)]
pub struct Schema {
    #[arg(default_value = "sop")]
    file: SchemaFor,
}

#[derive(Clone, clap::ValueEnum)]
enum SchemaFor {
    Sop,
    Project,
}

pub fn completions(Completions { shell }: Completions) -> anyhow::Result<()> {
    // The generator would panic if its reader went away.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "baton", &mut script);
    Ok(print::bytes(&script)?)
}

pub fn man(Man { folder }: Man) -> anyhow::Result<()> {
    std::fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), &folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
}

pub fn schema(Schema { file }: Schema) -> anyhow::Result<()> {
    print::json(&match file {
        SchemaFor::Sop => schema::of::<schema::SopFile>(),
        SchemaFor::Project => schema::of::<schema::ProjectFile>(),
    })
}
