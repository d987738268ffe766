//! The images that this runner may use, and has.

use std::fs;

use baton_gateway::Outside;
use baton_images::{Request, Route};
use baton_sandbox::View;

use super::{Host, InUse};

/// A root has `sh` in one of them.
const SHELL_FOLDERS: [&str; 2] = ["bin", "usr/bin"];

impl Host {
    /// The error completes "the image NAME …".
    pub async fn view_of_image(
        &self,
        project: &str,
        name: &str,
        credentials: &str,
        allows_any_path: bool,
    ) -> Result<(View, Option<InUse>), String> {
        if name.starts_with('/') && !allows_any_path && self.settings.images.is_none() {
            let remedy = "list its folder under `sandbox.images` in the runner's baton.toml, or use a registry";
            return Err(format!("is a path on the runner's disk, which only an admin's run may name: {remedy}"));
        }
        let name = &self.permitted(name)?;
        let cache = self.shelf.images(project);
        // Which of them it is, is not known before it is fetched.
        let _all = self.shelf.borrow(&cache);
        let _turn = self.shelf.lock(&cache.join(name.trim_start_matches('/'))).await;
        let credentials = Some(credentials).filter(|credentials| !credentials.is_empty());
        let request = Request { name, credentials, route: &self.to_registries, cache: &cache, owner: self.user.ids() };
        let image = baton_images::fetch(request).await.map_err(|error| error.to_string())?;

        let has_shell = |folder: &&str| fs::symlink_metadata(image.root.join(folder).join("sh")).is_ok();
        if !SHELL_FOLDERS.iter().any(has_shell) {
            return Err("has no /bin/sh, so it is no root that a node can run in".into());
        }
        let mut view = View::of_image(&image.root, image.env, &self.additions)
            .map_err(|error| format!("cannot be read: {error}"))?;
        view.hide(&self.data_folder);
        let unpacked = image.root.parent().filter(|folder| folder.starts_with(&cache));
        Ok((view, unpacked.map(|folder| self.shelf.borrow(folder))))
    }

    /// The name with a path's links resolved, if the image may be used.
    fn permitted(&self, name: &str) -> Result<String, String> {
        let (place, digest) = baton_images::split_digest(name);
        let mut place = place.to_owned();
        if place.starts_with('/') {
            let path = fs::canonicalize(&place).map_err(|error| format!("is not on the runner: {error}"))?;
            let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
            let holds_private_files = home.iter().chain([&self.data_folder]).any(|private| private.starts_with(&path));
            if holds_private_files || path.starts_with(&self.data_folder) {
                return Err("would show the runner's own files: name a folder that holds only the image".into());
            }
            place = path.display().to_string();
        }
        let covers = |prefix: &String| match fs::canonicalize(prefix) {
            Ok(path) if prefix.starts_with('/') => lies_in(&place, &path.display().to_string()),
            _ => lies_in(&place, prefix),
        };
        if self.settings.images.as_ref().is_some_and(|allowed| !allowed.iter().any(covers)) {
            return Err("is not among those that `sandbox.images` allows, in the runner's baton.toml".into());
        }
        Ok(digest.map_or(place.clone(), |digest| format!("{place}@{digest}")))
    }
}

pub(super) fn route_through(outside: &Outside) -> Route {
    Route { proxy: outside.proxy.clone(), no_proxy: outside.direct(), certificates: outside.certificates.clone() }
}

/// A prefix ends where a folder or a repository does: `debian` allows `debian:12`, and not `debian.test/x`.
fn lies_in(image: &str, prefix: &str) -> bool {
    let is_tag = |rest: &str| rest.starts_with(':') && !rest.contains('/');
    image
        .strip_prefix(prefix.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || is_tag(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_covers_whole_parts_only() {
        for (image, prefix) in
            [("debian:12", "debian"), ("/srv/images/a.tar", "/srv/images/"), ("r.test/team/a:1", "r.test")]
        {
            assert!(lies_in(image, prefix), "{image}");
        }
        for (image, prefix) in
            [("debian.test/x", "debian"), ("/srv/images-old/a", "/srv/images"), ("r.test:81/a", "r.test")]
        {
            assert!(!lies_in(image, prefix), "{image}");
        }
    }
}
