//! The SOPs, roles, skills, packs, presets, templates and prices that every installation has. They are the plain files
//! beside this crate, in the formats that users write.

use include_dir::{Dir, include_dir};

static SOPS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/sops");
static ROLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/roles");
static SKILLS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/skills");
static PACKS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/packs");
static PRESETS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/presets");
static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// The SOP that the board runs for a task whose base lacks the work of its blockers. Nobody can name or replace it.
pub const MERGE_BLOCKERS: &str = include_str!("../merge-blockers.yaml");

/// The same for the probes of `baton rehearse`.
pub const REHEARSAL: &str = include_str!("../rehearsal.yaml");

/// US dollars per million tokens, by model.
pub const PRICES_JSON: &str = include_str!("../prices.json");

/// A built-in definition, named after its file.
#[derive(Debug, Clone, Copy)]
pub struct Definition {
    pub name: &'static str,
    pub content: &'static [u8],
}

/// A framework's conventions.
pub struct Preset {
    pub name: &'static str,
    pub conventions: &'static str,
    /// Absent if its language cannot be parsed.
    pub rules: Option<&'static str>,
}

impl Definition {
    pub fn text(self) -> &'static str {
        str::from_utf8(self.content).unwrap_or_default()
    }
}

pub fn packs() -> impl Iterator<Item = Definition> {
    definitions(&PACKS)
}

pub fn presets() -> impl Iterator<Item = Preset> {
    PRESETS.dirs().filter_map(|folder| {
        let text = |name| PRESETS.get_file(folder.path().join(name))?.contents_utf8();
        Some(Preset {
            name: folder.path().to_str()?,
            conventions: text("conventions.md")?,
            rules: text("conventions.yaml"),
        })
    })
}

pub fn spec_template(name: &str) -> &'static str {
    TEMPLATES.get_file(format!("spec/{name}.md")).and_then(|file| file.contents_utf8()).unwrap_or_default()
}

pub fn sops() -> impl Iterator<Item = Definition> {
    definitions(&SOPS)
}

pub fn roles() -> impl Iterator<Item = Definition> {
    definitions(&ROLES)
}

pub fn skills() -> impl Iterator<Item = Definition> {
    SKILLS.dirs().filter_map(|folder| skill(folder.path().to_str()?))
}

pub fn skill(name: &str) -> Option<Definition> {
    let file = SKILLS.get_file(format!("{name}/SKILL.md"))?;
    Some(Definition { name: file.path().parent()?.to_str()?, content: file.contents() })
}

fn definitions(folder: &'static Dir<'static>) -> impl Iterator<Item = Definition> {
    folder.files().filter_map(|file| {
        let name = file.path().file_stem()?.to_str()?;
        Some(Definition { name, content: file.contents() })
    })
}

#[cfg(test)]
mod tests {
    use baton_sop::{Callee, Edit, Kind, Known, Lookup, Outline, OutlinedNode, Project, Role, Skill, Sop};

    #[test]
    fn every_node_can_be_edited_from_its_graph_and_the_comments_stay() {
        let mut failures = Vec::new();
        for sop in super::sops() {
            let text = str::from_utf8(sop.content).unwrap();
            let comments = text.lines().filter(|line| line.starts_with('#') || line.starts_with("  #"));
            for OutlinedNode { id, line, .. } in Outline::of(sop.content).unwrap().nodes {
                let above: Vec<_> = text.lines().take(line - 1).collect();
                let heading: Vec<_> = above.into_iter().rev().take_while(|line| line.starts_with("  #")).collect();
                let set =
                    |key: &str, text: &str| Edit::SetText { id: id.clone(), key: key.into(), text: Some(text.into()) };
                for edit in [
                    Edit::Add { id: "new".into(), kind: Kind::Approval, needs: vec![id.clone()] },
                    Edit::Remove { id: id.clone() },
                    Edit::Rename { id: id.clone(), to: "new".into() },
                    Edit::SetNeeds { id: id.clone(), needs: vec!["a".into(), "b".into()] },
                    Edit::SetNeeds { id: id.clone(), needs: Vec::new() },
                    Edit::SendBack { id: id.clone(), to: Some("a".into()) },
                    Edit::SendBack { id: id.clone(), to: None },
                    set("prompt", "{{ a }}: 'b' #c"),
                    set("run", "a\n\n  # b\nc\n"),
                    set("run", " a\nb"),
                ] {
                    let goes_with_it = |comment| matches!(edit, Edit::Remove { .. }) && heading.contains(&comment);
                    let keeps_comments = |edited: &String| {
                        comments.clone().all(|comment| edited.contains(comment) != goes_with_it(comment))
                    };
                    if !edit.apply(text).as_ref().is_ok_and(keeps_comments) {
                        failures.push(format!("{}: {edit:?}: {:?}", sop.name, edit.apply(text).err()));
                    }
                }
            }
        }
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }

    #[test]
    fn every_definition_loads_without_a_warning() {
        let role_names: Vec<_> = super::roles().map(|role| role.name).collect();
        assert!(role_names.contains(&"developer"));
        for role in super::roles() {
            let loaded = Role::load(role.name, role.content).unwrap();
            assert_eq!(loaded.warnings.to_string(), "");
            for name in loaded.value.skills.iter().flatten().filter(|name| *name != Role::ALL_SKILLS) {
                assert_eq!(Skill::load(name, super::skill(name).unwrap().content).unwrap().warnings.to_string(), "");
            }
        }
        assert!(super::sops().any(|sop| sop.name == "fix"));
        let sops = |callee: &Callee| match super::sops().find(|sop| *callee == Callee::Name(sop.name.into())) {
            Some(sop) => Lookup::in_file(sop.content),
            None => Lookup::Missing { remedy: String::new() },
        };
        let known = Known { roles: &role_names, project: &Project::default(), sops: &sops };
        for sop in super::sops() {
            let loaded = Sop::load(sop.name, sop.content, known).unwrap_or_else(|report| panic!("{report}"));
            assert_eq!(loaded.warnings.to_string(), "");
            assert_eq!(loaded.value.name, sop.name);
        }
    }
}
