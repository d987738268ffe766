//! Keeps what a revoked version had from coming back through a checkout, a followed repository or an evolution.

use std::collections::BTreeSet;

use baton_store::Reader;
use baton_store::playbooks::{PlaybookContent, PlaybookVersion};

use crate::{DefinitionFile, Result};

/// The files that only revoked versions have.
pub(crate) struct RevokedFiles {
    digests: BTreeSet<String>,
}

impl RevokedFiles {
    pub async fn in_project(db: &mut Reader, project: &str) -> Result<Self> {
        let versions = db.playbooks_of_recalled_roles(project).await?;
        let (revoked, standing): (Vec<_>, Vec<_>) = versions.into_iter().partition(|it| it.revocation.is_some());
        Ok(Self { digests: &digests_in(revoked) - &digests_in(standing) })
    }

    pub fn has(&self, file: &DefinitionFile) -> bool {
        self.digests.contains(&baton_store::blobs::digest_of(&file.content))
    }
}

fn digests_in(versions: Vec<PlaybookVersion>) -> BTreeSet<String> {
    versions.into_iter().flat_map(|it| it.content.skills.into_values().chain([it.content.role])).collect()
}

/// The number of a revoked version that had the same files and lessons.
pub(crate) async fn revoked_twin(
    db: &mut Reader,
    project: &str,
    role: &str,
    new: &PlaybookContent,
) -> Result<Option<u32>> {
    let lessons = lesson_texts(db, new).await?;
    for old in db.playbooks(project, role, u32::MAX, usize::MAX).await? {
        let has_same_files = old.content.role == new.role && old.content.skills == new.skills;
        if old.revocation.is_some() && has_same_files && lesson_texts(db, &old.content).await? == lessons {
            return Ok(Some(old.version));
        }
    }
    Ok(None)
}

/// A lesson that is proposed again has a new id.
async fn lesson_texts(db: &mut Reader, content: &PlaybookContent) -> Result<BTreeSet<(String, bool)>> {
    let mut texts = BTreeSet::new();
    for (id, is_in) in &content.lessons {
        texts.extend(db.lesson(id).await?.map(|lesson| (lesson.text, *is_in)));
    }
    Ok(texts)
}
