//! `baton init`.

use baton_checks::spec::file_of;
use baton_checks::{Mood, RULES_FOLDER, design_tokens};
use baton_proto::v1::DefinitionKind;
use baton_sop::names;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use crate::context::Context;
use crate::definitions::{Library, PROJECT};
use crate::exit::usage;
use crate::files::write_missing;
use crate::print;
use crate::stack::Stack;

const CHECK: &str = "check";

#[derive(clap::Args)]
pub struct Arguments {
    /// Also write this framework's conventions, with rules for those that code can be held to
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(baton_catalog::presets().map(|it| it.name)))]
    preset: Option<String>,
    /// Also write design tokens that are made from this colour, such as '#3366ff'
    #[arg(long, value_name = "COLOUR")]
    brand: Option<String>,
    /// It chooses the tokens' accent, type scale and fonts [default: calm]
    #[arg(long, requires = "brand", value_parser = PossibleValuesParser::new(Mood::VARIANTS).try_map(|it| it.parse::<Mood>()))]
    mood: Option<Mood>,
}

pub fn init(context: &Context, Arguments { preset, brand, mood }: Arguments) -> anyhow::Result<()> {
    let library = Library::around(&std::env::current_dir()?);
    let top = library.top();
    let stack = Stack::find(top);
    let mut files =
        vec![(library.path_of(DefinitionKind::Project, PROJECT), project_file(&context.project()?, &stack))];
    files.extend(check_sop(&stack).map(|text| (library.path_of(DefinitionKind::Sop, CHECK), text)));
    if let Some(preset) = baton_catalog::presets().find(|it| Some(it.name) == preset.as_deref()) {
        files.push((top.join(file_of("conventions")), preset.conventions.to_owned()));
        files.extend(preset.rules.map(|text| (top.join(RULES_FOLDER).join("conventions.yaml"), text.to_owned())));
    }
    if let Some(brand) = brand {
        files.push((top.join(file_of("tokens")), design_tokens(&brand, mood.unwrap_or_default()).map_err(usage)?));
    }

    let written = write_missing(top, files)?;
    if context.json {
        return print::json(&serde_json::json!({ "stack": stack, "written": written }));
    }
    if stack.test.is_empty() {
        note!(
            "Found no way to test at the top of the repository. Put the command in `vars.test` of .baton/project.yaml."
        );
        return Ok(());
    }
    super::stack::show(&stack)?;
    note!("Try these commands in a sandbox with `baton run {CHECK}`.");
    Ok(())
}

/// JSON's strings are YAML's too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn project_file(project: &str, stack: &Stack) -> String {
    // Accounts and secrets belong to a project, so a name that nobody chose would hide those that are there.
    let name = if project.is_empty() { names::DEFAULT_PROJECT.to_owned() } else { quoted(project) };
    let mut text = format!("name: {name}\n\n");
    text += "# SOPs read these as `project.vars`.\nvars:\n";
    text.extend(stack.commands().map(|(name, command)| format!("  {name}: {}\n", quoted(command))));
    text
}

fn check_sop(stack: &Stack) -> Option<String> {
    let [_, checks @ ..] = stack.commands();
    let node = |(name, _): &(&str, _)| {
        format!("  {name}:\n    <<: *check\n    env: {{ COMMAND: \"{{{{ project.vars.{name} }}}}\" }}\n")
    };
    let nodes: String = checks.iter().filter(|(_, command)| !command.is_empty()).map(node).collect();
    (!nodes.is_empty()).then(|| format!("{}{nodes}", include_str!("check.yaml")))
}
