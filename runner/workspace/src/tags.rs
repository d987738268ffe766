//! The tags that travel with a commit, so that `git describe` works in a sandbox.

use crate::{Mirror, Repository, Result};

pub struct Tag {
    pub name: String,
    pub commit: String,
    /// The tag object; empty for a lightweight tag.
    pub annotation: Vec<u8>,
}

impl Repository {
    /// The tags that `git describe` would choose, with and without `--tags`.
    pub async fn nearest_tags(&self, commit: &str) -> Result<Vec<Tag>> {
        let mut tags: Vec<Tag> = Vec::new();
        for options in [&["--abbrev=0", "--tags"][..], &["--abbrev=0"]] {
            let Ok(name) = self.git("describe").args(options).arg(commit).text().await else { break };
            let tag_ref = format!("refs/tags/{name}");
            let is_new = tags.iter().all(|tag| tag.name != name);
            let Some(commit) = self.commit_named(&tag_ref).await?.filter(|_| is_new) else { continue };
            let object = self.git("cat-file").args(["tag", &tag_ref]).bytes().await.ok();
            let annotation = object.filter(|object| object.starts_with(format!("object {commit}").as_bytes()));
            tags.push(Tag { name, commit, annotation: annotation.unwrap_or_default() });
        }
        Ok(tags)
    }
}

impl Mirror {
    /// Returns what the tag's ref is to hold.
    pub async fn add_tag(&self, tag: &Tag) -> Result<String> {
        if tag.annotation.is_empty() {
            return Ok(tag.commit.clone());
        }
        self.git("hash-object")
            .args(["-w", "--literally", "-t", "tag", "--stdin"])
            .input(tag.annotation.clone())
            .text()
            .await
    }
}
