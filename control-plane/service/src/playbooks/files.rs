//! A playbook as text, and the difference between two.

use std::collections::{BTreeMap, BTreeSet};

use baton_sop::{Playbook, decode_text};
use baton_store::Reader;
use baton_store::playbooks::PlaybookContent;
use similar::TextDiff;

use crate::{LessonSource, Result};

/// Stands for a file in a diff. Lessons are kept by the control plane alone.
const LESSONS: &str = "lessons";

pub struct PlaybookFiles {
    /// By their paths in `.baton/`.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The paths of the skills that other versions have and this has not.
    pub absent: BTreeSet<String>,
    /// A unified one.
    pub diff: String,
}

impl PlaybookFiles {
    pub(crate) async fn of(
        db: &mut Reader,
        project: &str,
        role: &str,
        before: Option<&PlaybookContent>,
        content: &PlaybookContent,
    ) -> Result<Self> {
        let files = files_of(db, project, role, content).await?;
        let (mut old, mut new) = (BTreeMap::new(), files.clone());
        if let Some(before) = before {
            old = files_of(db, project, role, before).await?;
        }
        let [old_lessons, new_lessons] =
            lesson_lines(db, [before.unwrap_or(&PlaybookContent::default()), content]).await?;
        old.insert(LESSONS.to_owned(), old_lessons.into());
        new.insert(LESSONS.to_owned(), new_lessons.into());

        let mut diff = String::new();
        for path in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let text = |side: &BTreeMap<_, Vec<u8>>| decode_text(path, side.get(path).map_or(&[], Vec::as_slice));
            let (old, new) = (text(&old)?, text(&new)?);
            if old != new {
                let lines = TextDiff::from_lines(&old, &new).unified_diff().to_string();
                diff += &format!("diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n{lines}");
            }
        }
        let others = db.playbooks(project, role, u32::MAX, usize::MAX).await?;
        let skills = others.iter().flat_map(|other| other.content.skills.keys()).map(|name| skill_path(name));
        Ok(Self { absent: skills.filter(|path| !files.contains_key(path)).collect(), files, diff })
    }
}

pub(crate) async fn texts_of(db: &mut Reader, project: &str, content: &PlaybookContent) -> Result<Playbook> {
    let role = decode_text("the role", &db.definition(project, &content.role).await?)?;
    let mut skills = BTreeMap::new();
    for (name, digest) in &content.skills {
        skills.insert(name.clone(), decode_text(name, &db.definition(project, digest).await?)?);
    }
    Ok(Playbook { role, skills })
}

async fn files_of(
    db: &mut Reader,
    project: &str,
    role: &str,
    content: &PlaybookContent,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut files = BTreeMap::from([(format!("roles/{role}.md"), db.definition(project, &content.role).await?)]);
    for (name, digest) in &content.skills {
        files.insert(skill_path(name), db.definition(project, digest).await?);
    }
    Ok(files)
}

/// For each side, a line for each lesson that it has and that either side has a word on.
async fn lesson_lines(db: &mut Reader, sides: [&PlaybookContent; 2]) -> Result<[String; 2]> {
    let mut texts = [String::new(), String::new()];
    for id in sides.iter().flat_map(|side| side.lessons.keys()).collect::<BTreeSet<_>>() {
        let Some(lesson) = db.lesson(id).await? else { continue };
        let is_in_by_itself = lesson.origins[0].source != LessonSource::Evolution;
        for (side, text) in sides.iter().zip(&mut texts) {
            if side.lessons.get(id).copied().unwrap_or(is_in_by_itself) {
                *text += &format!("{id}: {}\n", lesson.text);
            }
        }
    }
    Ok(texts)
}

fn skill_path(name: &str) -> String {
    format!("skills/{name}/SKILL.md")
}
