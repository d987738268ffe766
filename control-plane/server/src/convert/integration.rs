//! Registered repositories, trackers and pull requests.

use baton_proto::v1;
use baton_service::{ForgeKind, JiraAddress, NewRemote, Pull, PullStanding, Remote, Tracker, TrackerTerms};

use super::{FromNumber, FromProto, ToProto, non_empty};

same_variants!(ForgeKind = Forge { GitHub = Github, GitLab = Gitlab, Gitea });
same_variants!(PullStanding = PullRequestState { Open, Merged, Closed });

impl FromProto for v1::PutRepositoryRequest {
    type Domain = NewRemote;

    fn into_domain(self) -> NewRemote {
        let forge = ForgeKind::from_number(self.forge);
        let Self { name, url, api, token, ssh_key, host_key, follow: follows, .. } = self;
        NewRemote { name, url, forge, api: non_empty(api), token, ssh_key, host_key, follows }
    }
}

impl ToProto for Remote {
    type Message = v1::Repository;

    fn into_proto(self) -> v1::Repository {
        let forge = self.forge.as_ref().map(|address| address.kind.into_proto()).unwrap_or_default();
        v1::Repository {
            name: self.name,
            url: self.url,
            forge,
            api: self.forge.map(|address| address.api).unwrap_or_default(),
            default_branch: self.default_branch,
            host_key: self.host_key,
            follow: self.follows,
            followed_commit: self.followed_commit,
            problem: self.problem,
            set_by: self.set_by,
            set_time: Some(self.set_time.into_proto()),
        }
    }
}

/// With its name.
impl FromProto for v1::Tracker {
    type Domain = (String, TrackerTerms);

    fn into_domain(self) -> Self::Domain {
        let Self { name, repository: remote, label, authors, sop, jira, .. } = self;
        let jira =
            jira.map(|v1::JiraProject { url, key, user }| JiraAddress { url, project: key, user: non_empty(user) });
        (name, TrackerTerms { remote, label, authors, sop: non_empty(sop), jira })
    }
}

impl ToProto for Tracker {
    type Message = v1::Tracker;

    fn into_proto(self) -> v1::Tracker {
        let TrackerTerms { remote, label, authors, sop, jira } = self.terms;
        let in_jira =
            |JiraAddress { url, project, user }| v1::JiraProject { url, key: project, user: user.unwrap_or_default() };
        v1::Tracker {
            name: self.name,
            repository: remote,
            label,
            authors,
            sop: sop.unwrap_or_default(),
            jira: jira.map(in_jira),
            problem: String::new(),
            set_by: self.set_by,
            set_time: Some(self.set_time.into_proto()),
        }
    }
}

impl ToProto for Pull {
    type Message = v1::PullRequest;

    fn into_proto(self) -> v1::PullRequest {
        let state = self.state.into_proto();
        let Self { remote, number, url, branch, target, .. } = self;
        v1::PullRequest { repository: remote, number, url, branch, target, state }
    }
}
