//! The pull requests that runs have pushed to.

use baton_engine::{NodeKey, Workspace};

use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Pull {
    pub project: String,
    /// The registered repository's name.
    pub remote: String,
    pub number: u64,
    pub family: String,
    /// With `node`, the delivery that pushed to it last.
    pub run: String,
    pub node: NodeKey,
    /// The repository's in the workspace.
    pub path: String,
    pub url: String,
    pub branch: String,
    pub target: String,
    /// As the forge showed it last.
    pub head: String,
    /// What the run pushed, or took in, last.
    pub pushed: Workspace,
    pub state: PullStanding,
    /// Empty until it is merged.
    pub merge_commit: String,
}

from_row! {
    Pull { project, remote, number, family, run, node, path, url, branch, target, head, state, merge_commit }
    json { pushed }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum PullStanding {
    Open,
    Merged,
    Closed,
}

stored_as_word!(PullStanding);

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == PullStanding::Open
    }
}

impl Reader {
    /// Oldest first.
    pub async fn pulls_of_family(&mut self, family: &str) -> Result<Vec<Pull>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM pull_requests WHERE family = $1 ORDER BY serial", family))
    }

    /// Oldest first. One that several of its runs pushed to comes once for each.
    pub async fn pulls_of_task(&mut self, key: &str) -> Result<Vec<Pull>> {
        let sql =
            "SELECT * FROM pull_requests WHERE family IN (SELECT run FROM task_runs WHERE task = $1) ORDER BY serial";
        Ok(rows!(self, fetch_all, sql, key))
    }

    pub async fn open_pulls(&mut self, project: &str, remote: &str) -> Result<Vec<Pull>> {
        let sql = "SELECT * FROM pull_requests WHERE project = $1 AND remote = $2 AND state = 'open'";
        Ok(rows!(self, fetch_all, sql, project, remote))
    }
}

impl Writer {
    pub async fn note_taken_in(&mut self, family: &str, branch: &str, workspace: &Workspace) -> Result<()> {
        let sql = "UPDATE pull_requests SET pushed = $3 WHERE family = $1 AND branch = $2 AND state = 'open'";
        execute!(self, sql, family, branch, Json(workspace));
        Ok(())
    }

    /// Hold its family's lock.
    pub async fn put_pull(&mut self, pull: &Pull) -> Result<()> {
        let sql = "INSERT INTO pull_requests
                (project, remote, number, family, run, node, path, url, branch, target, head, pushed, state, merge_commit)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
            ON CONFLICT (family, path, number) DO UPDATE SET run = excluded.run, node = excluded.node,
                target = excluded.target, head = excluded.head, pushed = excluded.pushed, state = excluded.state,
                merge_commit = excluded.merge_commit";
        let Pull { project, remote, family, run, path, url, branch, target, head, merge_commit, .. } = pull;
        let (number, node, pushed, state) = (int(pull.number), pull.node, Json(&pull.pushed), pull.state);
        #[rustfmt::skip]
        execute!(
            self, sql, project, remote, number, family, run, node, path, url, branch, target, head, pushed, state,
            merge_commit
        );
        Ok(())
    }
}
