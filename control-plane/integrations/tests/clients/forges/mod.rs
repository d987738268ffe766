//! Against the mocks of GitHub and GitLab. A test that `on_both!` lists runs once against each.

mod checks;
mod faults;
mod issues;
mod pulls;

use baton_integrations::{Connector, Forge, ForgeAddress, ForgeKind, PullRequest};

use crate::new_pull;
use crate::services::forge::{Dialect, MockForge};
use crate::services::mock::TOKEN;

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        $crate::for_each!(github: $crate::forges::Site::github(), $($test),*);
        $crate::for_each!(gitlab: $crate::forges::Site::gitlab(), $($test),*);
    };
}
use on_both;

/// Lists have two items on a page.
struct Site {
    kind: ForgeKind,
    mock: MockForge,
    connector: Connector,
    forge: Box<dyn Forge>,
}

impl Site {
    fn github() -> Self {
        Self::start(Dialect::GitHub, ForgeKind::GitHub)
    }

    fn gitlab() -> Self {
        Self::start(Dialect::GitLab, ForgeKind::GitLab)
    }

    fn start(dialect: Dialect, kind: ForgeKind) -> Self {
        let (mock, connector) = (MockForge::new(dialect), Connector::default());
        mock.set_page_size(2);
        let forge = connector.forge(&address(&mock.git_url(), kind), TOKEN).unwrap();
        Self { kind, mock, connector, forge }
    }

    fn client(&self, repository: &str, token: &str) -> Box<dyn Forge> {
        self.connector.forge(&address(&format!("{}/{repository}", self.mock.url), self.kind), token).unwrap()
    }

    fn issue(&self, title: &str, labels: &[&str]) -> u64 {
        self.mock.add_issue("ada", title, "Details", labels)
    }

    /// From a new branch that adds the file.
    async fn pull(&self, branch: &str, file: &str) -> PullRequest {
        self.mock.commit(branch, file, branch);
        self.forge.open_pull_request(&new_pull(branch)).await.unwrap()
    }

    /// The one that holds for this forge.
    fn either<T>(&self, github: T, gitlab: T) -> T {
        if self.kind == ForgeKind::GitHub { github } else { gitlab }
    }
}

fn address(git_url: &str, kind: ForgeKind) -> ForgeAddress {
    ForgeAddress::of(git_url, Some(kind), None).unwrap().unwrap()
}
