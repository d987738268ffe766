//! The order in which to apply bundles so as to have a commit.

use crate::v1::Bundle;

/// A depth-first walk over what bundles require. The caller does the looking and the applying.
pub struct Chain(Vec<Step>);

pub enum Step {
    /// If the repository lacks this commit, give its bundle to [`Chain::add`].
    Look(String),
    /// All that this bundle requires is there.
    Apply(Bundle),
}

impl Chain {
    pub fn to(commit: &str) -> Self {
        Self(vec![Step::Look(commit.to_owned())])
    }

    pub fn add(&mut self, bundle: Bundle) {
        let required = bundle.requires.clone();
        self.0.push(Step::Apply(bundle));
        self.0.extend(required.into_iter().map(Step::Look));
    }

    pub fn next_step(&mut self) -> Option<Step> {
        self.0.pop()
    }
}
