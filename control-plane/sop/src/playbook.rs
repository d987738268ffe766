//! A role's file with its own skills, and the changes that the role may propose to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::role::Rule;
use crate::{Role, Skill, front_matter, names, one_line};

const MAX_CHANGES: usize = 8;
const MAX_REASON_CHARS: usize = 2000;
const MAX_RULES: usize = 30;
const MAX_LINE_CHARS: usize = 300;
const MAX_SKILLS: usize = 10;
const MAX_SKILL_CHARS: usize = 8000;
const LOCK_OPENS: &str = "<!-- locked -->";
const LOCK_CLOSES: &str = "<!-- /locked -->";

/// The texts of the files.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Playbook {
    pub role: String,
    /// By name.
    pub skills: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChangeSet {
    pub reason: String,
    pub add_rules: Vec<String>,
    pub remove_rules: Vec<String>,
    /// New or rewritten.
    pub skills: Vec<SkillText>,
    pub add_lessons: Vec<String>,
    /// By id.
    pub remove_lessons: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillText {
    pub name: String,
    pub description: String,
    pub instructions: String,
}

impl ChangeSet {
    pub fn size(&self) -> usize {
        let lists = [&self.add_rules, &self.remove_rules, &self.add_lessons, &self.remove_lessons];
        self.skills.len() + lists.into_iter().map(Vec::len).sum::<usize>()
    }

    /// All that it would add.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        let of_skills = self.skills.iter().flat_map(|skill| [&skill.description, &skill.instructions]);
        self.add_rules.iter().chain(&self.add_lessons).chain(of_skills).chain([&self.reason])
    }
}

impl Playbook {
    /// With the set's rules and skills. The error tells its author what to mend.
    pub fn changed_by(&self, role_name: &str, set: &ChangeSet) -> Result<Self, String> {
        if set.size() > MAX_CHANGES {
            return Err(format!("a set may have {MAX_CHANGES} changes, and this has {}: keep the best", set.size()));
        }
        check_length("the reason", &set.reason, MAX_REASON_CHARS)?;
        let mut changed = Self { role: with_rules(&self.role, role_name, set)?, skills: self.skills.clone() };
        for skill in &set.skills {
            let text = skill.file(role_name, self.skills.get(&skill.name))?;
            changed.skills.insert(skill.name.clone(), text);
        }
        if changed.skills.len() > MAX_SKILLS.max(self.skills.len()) {
            return Err(format!("a role may have {MAX_SKILLS} skills of its own: rewrite one that it has"));
        }
        Ok(changed)
    }
}

fn with_rules(file: &str, name: &str, ChangeSet { add_rules, remove_rules, .. }: &ChangeSet) -> Result<String, String> {
    let load = |text: &str| Role::load(name, text.as_bytes()).map(|loaded| loaded.value);
    let before = load(file).map_err(|report| report.to_string())?;
    let mut rules = before.rules.clone();
    for text in remove_rules.iter().map(|text| text.trim()) {
        match rules.iter().position(|rule| rule.text == text) {
            None => return Err(format!("the role has no rule `{text:.80}`: quote it word for word")),
            Some(place) if rules[place].is_locked => return Err(format!("the rule `{text:.80}` is locked: leave it")),
            Some(place) => rules.remove(place),
        };
    }
    for text in add_rules.iter().map(|text| one_line(text)) {
        check_length("a rule", &text, MAX_LINE_CHARS)?;
        if rules.iter().all(|rule| rule.text != text) {
            rules.push(Rule { text, is_locked: false });
        }
    }
    if rules.len() > MAX_RULES.max(before.rules.len()) {
        return Err(format!("a role may have {MAX_RULES} rules: remove one for each that you add"));
    }
    if rules == before.rules {
        return Ok(file.to_owned());
    }
    let entry: String = rules.iter().map(line_of).collect();
    let changed = with_entry(file, "rules", &if rules.is_empty() { entry } else { format!("rules:\n{entry}") });
    match load(&changed) {
        Ok(after) if after == (Role { rules, ..before }) => Ok(changed),
        _ => Err("the rules cannot be changed as they are written: a maintainer must give each a line".to_owned()),
    }
}

fn line_of(Rule { text, is_locked }: &Rule) -> String {
    format!("  - {}{}\n", if *is_locked { "locked: " } else { "" }, scalar(text))
}

impl SkillText {
    fn file(&self, role: &str, earlier: Option<&String>) -> Result<String, String> {
        let (name, description, instructions) = (&self.name, one_line(&self.description), self.instructions.trim());
        if !names::is_name(name) {
            return Err(format!("`{name:.80}` cannot be a skill's name: {}", names::NAME_RULE));
        }
        check_length("a skill's description", &description, MAX_LINE_CHARS)?;
        check_length("a skill's instructions", instructions, MAX_SKILL_CHARS)?;
        let new = format!("---\nfor_role: {role}\n---\n");
        let (front_matter, _) = front_matter::split(earlier.unwrap_or(&new)).map_err(|problem| problem.message)?;
        let file = format!("{front_matter}---\n{instructions}\n");
        let file = with_entry(&file, "description", &format!("description: {}\n", scalar(&description)));
        let load = |text: &str| Skill::load(name, text.as_bytes()).map_err(|report| report.to_string());
        load(&file)?;
        let Some(earlier) = earlier else { return Ok(file) };
        let earlier = load(earlier)?.value;
        if earlier.is_locked {
            return Err(format!("the skill `{name}` is locked: leave it"));
        }
        if locked_parts(&earlier.instructions) != locked_parts(instructions) {
            return Err(format!("keep what is between {LOCK_OPENS} and {LOCK_CLOSES} in `{name}` as it is"));
        }
        Ok(file)
    }
}

/// One that is never closed goes on to the end.
fn locked_parts(text: &str) -> Vec<Vec<&str>> {
    let parts = text.split(LOCK_OPENS).skip(1).filter_map(|rest| rest.split(LOCK_CLOSES).next());
    parts.map(|part| part.lines().collect()).collect()
}

/// Puts `entry` in place of the lines of a key in the front matter, or else at its end. Comments stay.
fn with_entry(file: &str, key: &str, entry: &str) -> String {
    let (front_matter, body) = front_matter::split(file).unwrap_or(("", file));
    let mut written = if front_matter.is_empty() { "---\n".to_owned() } else { String::new() };
    let (mut unwritten, mut is_within) = (Some(entry), false);
    for line in front_matter.split_inclusive('\n') {
        let is_comment = line.trim_start().starts_with('#');
        if !is_comment && !line.starts_with([' ', '-', ']', '\r', '\n']) {
            is_within = line.split(':').next().is_some_and(|first| first.trim_end() == key);
        }
        match is_within && !is_comment {
            true => written.extend(unwritten.take()),
            false => written += line,
        }
    }
    format!("{written}{}---\n{body}", unwritten.unwrap_or_default())
}

/// In quotes, unless it is a plain sentence.
fn scalar(text: &str) -> String {
    let is_sentence = text.starts_with(char::is_alphabetic) && text.contains(' ');
    let is_plain = is_sentence && !text.contains([':', '#']) && !text.contains(char::is_control);
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

fn check_length(what: &str, text: &str, most: usize) -> Result<(), String> {
    match text.trim().chars().count() {
        0 => Err(format!("{what} cannot be empty")),
        count if count > most => Err(format!("{what} may have {most} characters, and not {count}: shorten it")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROLE: &str = "---\n# Ours\nrules:\n  - locked: Never push.\n  - Be brief.\nevolve: true\n---\nYou work.\n";
    const SKILL: &str =
        "---\ndescription: Old\nfor_role: dev\nlicense: MIT\n---\nOne.\n<!-- locked -->\nAsk.\n<!-- /locked -->\n";

    fn changed(role: &str, set: serde_json::Value) -> Result<Playbook, String> {
        let frozen = "---\ndescription: Fixed\nlocked: true\n---\nStays.";
        let skills = [("own", SKILL), ("frozen", frozen)].map(|(name, text)| (name.into(), text.into())).into();
        let set = ChangeSet { reason: "It helps.".into(), ..serde_json::from_value(set).unwrap() };
        Playbook { role: role.into(), skills }.changed_by("dev", &set)
    }

    fn skill(name: &str, instructions: &str) -> serde_json::Value {
        serde_json::json!({ "skills": [{ "name": name, "description": "When: testing", "instructions": instructions }] })
    }

    #[test]
    fn only_the_rules_change_however_they_were_written() {
        let set = serde_json::json!({ "remove_rules": ["Be brief."], "add_rules": ["Run it:\n twice # or more"] });
        let expected = ROLE.replace("Be brief.", r#""Run it: twice # or more""#);
        assert_eq!(changed(ROLE, set.clone()).unwrap().role, expected);
        let flow = "---\r\nrules: [Be brief.]\r\nmodel: big\r\n---\r\nYou work.";
        for role in [flow, "---\nrules:\n- >\n  Be\n  brief.\n---\nYou work."] {
            let rules = Role::load("dev", changed(role, set.clone()).unwrap().role.as_bytes()).unwrap().value.rules;
            assert_eq!(rules, [Rule { text: "Run it: twice # or more".into(), is_locked: false }]);
        }
        let first = changed("You work.", serde_json::json!({ "add_rules": ["Test it."] })).unwrap().role;
        assert_eq!(first, "---\nrules:\n  - Test it.\n---\nYou work.");
    }

    #[test]
    fn a_skill_is_the_roles_own_and_keeps_its_other_keys() {
        let new = &changed(ROLE, skill("new", "Try it.")).unwrap().skills["new"];
        assert_eq!(new, "---\nfor_role: dev\ndescription: \"When: testing\"\n---\nTry it.\n");
        let own = &changed(ROLE, skill("own", "<!-- locked -->\nAsk.\n<!-- /locked -->\nTwo.")).unwrap().skills["own"];
        assert!(own.contains("license: MIT") && own.ends_with("Two.\n") && !own.contains("Old"), "{own}");
    }

    #[test]
    fn locked_text_and_the_limits_hold() {
        let refusals = [
            (serde_json::json!({ "remove_rules": ["Never push."] }), "is locked"),
            (serde_json::json!({ "remove_rules": ["Be kind."] }), "word for word"),
            (serde_json::json!({ "add_rules": ["x".repeat(301)] }), "300 characters"),
            (serde_json::json!({ "add_lessons": vec!["a"; 9] }), "8 changes"),
            (skill("frozen", "Goes."), "is locked"),
            (skill("own", "<!-- locked -->\nDo not ask.\n<!-- /locked -->"), "as it is"),
            (skill("own", "Nothing else."), "as it is"),
            (skill("../up", "Escape."), "cannot be a skill's name"),
        ];
        for (set, cause) in refusals {
            assert!(changed(ROLE, set).unwrap_err().contains(cause), "{cause}");
        }
    }
}
