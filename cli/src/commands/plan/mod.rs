//! `baton plan`: an SOP's graph, and the way that a run would take through it.

mod drawing;
mod dry_run;

use std::collections::{BTreeMap, VecDeque};

use baton_engine::Procedure;
use baton_proto::v1::DefinitionKind;
use baton_sop::{NOT_DEFINED, NodeKind, Object, Panel, Role, names};
use clap::ValueEnum;

use self::dry_run::{Outcome, Script};
use crate::arguments::pair;
use crate::context::Context;
use crate::draft::{read_inputs, selection};
use crate::exit::usage;
use crate::{definitions, print};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file, or the name of an SOP in .baton/sops or built in
    sop: String,
    /// Print the graph as Mermaid, and make no dry run
    #[arg(long, conflicts_with_all = ["inputs", "outcomes", "outputs"])]
    mermaid: bool,
    /// A value for one of the SOP's inputs; may be repeated
    #[arg(long = "input", value_name = "K=V", value_parser = pair)]
    inputs: Vec<(String, String)>,
    /// How a node's attempts end, of pass, reject and fail, as in test=reject,pass; the last repeats [default: pass]
    #[arg(long = "outcome", value_name = "NODE=LIST", value_parser = pair)]
    outcomes: Vec<(String, String)>,
    /// What a node outputs, as in plan='{"parts": ["a"]}'; may be repeated
    #[arg(long = "output", value_name = "NODE=JSON", value_parser = pair)]
    outputs: Vec<(String, String)>,
}

pub fn run(context: &Context, arguments: Arguments) -> anyhow::Result<()> {
    let procedure = load(&arguments.sop)?;
    if arguments.mermaid {
        return Ok(print::bytes(drawing::mermaid(&procedure.sop).as_bytes())?);
    }
    let mut script = Script { inputs: read_inputs(arguments.inputs)?, ..Script::default() };
    let key_of = |name: &str| {
        let suggestion = || names::suggest(name, procedure.sop.nodes.keys().map(String::as_str));
        procedure.key_of(name).ok_or_else(|| usage(format!("the SOP has no node `{name}`: {}", suggestion())))
    };
    for (node, list) in &arguments.outcomes {
        let outcomes: Result<VecDeque<_>, _> =
            list.split(',').map(|word| Outcome::from_str(word.trim(), true)).collect();
        script.outcomes.insert(
            key_of(node)?,
            outcomes.map_err(|_| usage(format!("`{list}`: an outcome is pass, reject or fail")))?,
        );
    }
    for (node, json) in &arguments.outputs {
        let outputs = serde_json::from_str::<Object>(json)
            .map_err(|error| usage(format!("the outputs of `{node}` must be a JSON object: {error}")))?;
        script.outputs.insert(key_of(node)?, outputs);
    }

    let course = dry_run::play(&procedure, script).map_err(|error| usage(error.to_string()))?;
    if context.json {
        return print::json(&course);
    }
    say!("{}\nA dry run:", drawing::for_terminal(&procedure.sop))?;
    for step in &course.steps {
        say!("  {}", print::one_line(&format!("{}: {} {}", step.node, step.what, step.reason)))?;
    }
    if course.steps.iter().any(|step| step.reason.ends_with(NOT_DEFINED)) {
        note!("A node outputs only what it declares here. Give it more with --output NODE=JSON.");
    }
    Ok(say!("{}", format!("The run: {} {}", course.status, course.reason).trim())?)
}

fn load(sop: &str) -> anyhow::Result<Procedure> {
    let library = selection::library_for(sop, &std::env::current_dir()?);
    let project = library.project()?.settings;
    let loaded = library.load_sop(&selection::find(&library, sop)?.unwrap_or_default(), &project)?;
    definitions::warn(&loaded.warnings);
    let roles: BTreeMap<_, _> =
        library.names(DefinitionKind::Role).into_iter().map(|name| (name, Role::default())).collect();
    let mut sop = loaded.value;
    for node in sop.nodes.values_mut() {
        // One given outcome stands for all of its approvers.
        if let NodeKind::Approval { panel, .. } = &mut node.kind {
            (*panel, node.environment) = (Panel::default(), None);
        }
    }
    Ok(Procedure::new(sop, roles, project))
}
