//! `baton stack`.

use anyhow::bail;
use baton_sop::names;

use crate::arguments::pair;
use crate::context::Context;
use crate::exit::usage;
use crate::stack::Stack;
use crate::{leftovers, print, step};

#[derive(clap::Args)]
pub struct Arguments {
    /// A command to use in place of the one that is found, unless it is empty; may be repeated
    #[arg(long = "set", value_name = "K=V", value_parser = pair)]
    given: Vec<(String, String)>,
    /// Fail if there is no test command
    #[arg(long)]
    need_test: bool,
    /// In a sandbox: have git ignore what installing has left behind, and what testing will, and print nothing
    #[arg(long)]
    ignore_leftovers: bool,
}

pub fn run(context: &Context, Arguments { given, need_test, ignore_leftovers }: Arguments) -> anyhow::Result<()> {
    if ignore_leftovers {
        return leftovers::ignore_in(&step::workspace()?);
    }
    let mut stack = Stack::find(&std::env::current_dir()?);
    for (name, command) in given.into_iter().filter(|(_, command)| !command.trim().is_empty()) {
        let known = stack.commands().map(|(known, _)| known);
        let Some((_, found)) = stack.commands_mut().into_iter().find(|(known, _)| *known == name) else {
            return Err(usage(format!("there is no command `{name}`: {}", names::suggest(&name, known))));
        };
        *found = command;
    }
    if need_test && stack.test.is_empty() {
        bail!(
            "found no way to test at the top of the repository. Name one in `vars.test` of .baton/project.yaml, or with --input test='cd app && make check'"
        );
    }
    if context.json { print::json(&stack) } else { show(&stack) }
}

pub fn show(stack: &Stack) -> anyhow::Result<()> {
    say!("stack: {}", if stack.stack.is_empty() { "unknown" } else { stack.stack })?;
    for (name, command) in stack.commands().into_iter().filter(|(_, command)| !command.is_empty()) {
        say!("{name}: {command}")?;
    }
    Ok(())
}
