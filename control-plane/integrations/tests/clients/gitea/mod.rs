//! Against the real Gitea.

mod issues;
mod pulls;
mod webhooks;

use baton_integrations::{Connector, Forge, ForgeAddress, ForgeKind, PullRequest};

use crate::new_pull;
use crate::services::gitea::Gitea;

/// The fewest that will do.
const SCOPES: [&str; 3] = ["write:repository", "write:issue", "read:user"];
const REPOSITORY: &str = "ada/web";

/// Ada's repository, to which Baton's user may write. Lists have two items on a page.
struct Site {
    gitea: Gitea,
    /// Her token.
    ada: String,
    /// That of Baton's user.
    token: String,
    forge: Box<dyn Forge>,
}

impl Site {
    fn start() -> Self {
        let gitea = Gitea::start_with("[api]\nMAX_RESPONSE_ITEMS = 2\n");
        let ada = gitea.user("ada");
        gitea.user("bot");
        gitea.repository("ada", "web");
        gitea.collaborator(REPOSITORY, "bot", "write");
        let token = gitea.token("bot", &SCOPES);
        let forge = client(&gitea, REPOSITORY, &token);
        Self { gitea, ada, token, forge }
    }

    /// Returns their token.
    fn member(&self, name: &str, permission: &str) -> String {
        let token = self.gitea.user(name);
        self.gitea.collaborator(REPOSITORY, name, permission);
        token
    }

    fn issue(&self, title: &str, labels: &[&str]) -> u64 {
        self.gitea.add_issue(&self.ada, REPOSITORY, title, "Details", labels)
    }

    /// From a new branch that adds the file.
    async fn pull(&self, branch: &str, file: &str) -> PullRequest {
        self.gitea.commit(REPOSITORY, branch, file, &format!("{branch}\nsecond line\n"));
        self.forge.open_pull_request(&new_pull(branch)).await.unwrap()
    }
}

fn client(gitea: &Gitea, repository: &str, token: &str) -> Box<dyn Forge> {
    let address = ForgeAddress::of(&gitea.http_url(repository), Some(ForgeKind::Gitea), None).unwrap().unwrap();
    Connector::default().forge(&address, token).unwrap()
}
