//! Merge requests, who has decided on them, and merging.

use serde_json::{Value, json};

use super::{PROJECT_ID, pipelines, refusal, time, user};
use crate::services::forge::state::{Obstacle, Review};
use crate::services::forge::{Forge, Pull, REPOSITORY, Verdict, unless_empty};
use crate::services::mock::{Reply, Request};

pub fn answer(forge: &mut Forge, request: &Request, path: &[&str]) -> Option<Reply> {
    let [iid, path @ ..] = path else {
        return Some(if request.method == "POST" { open(forge, request) } else { list(forge, request) });
    };
    let mut pull = forge.pull(iid.parse().ok()?)?.clone();
    let decisions = forge.decisions(pull.number).into_iter();
    Some(match (request.method.as_str(), path) {
        ("GET", []) => Reply::json(200, in_full(forge, &pull)),
        ("PUT", []) => {
            match request.text("state_event") {
                "close" => pull.is_open = false,
                _ => pull.body = request.text("description").into(),
            }
            *forge.pull(pull.number)? = pull.clone();
            Reply::json(200, in_full(forge, &pull))
        }
        ("GET", ["approvals"]) => {
            let approvals = decisions.filter(|review| review.verdict == Verdict::Approve);
            let approvers = Value::from_iter(approvals.map(|review| json!({ "user": user(&review.author) })));
            Reply::json(200, json!({ "approved_by": approvers }))
        }
        ("GET", ["reviewers"]) => request.linked_list(decisions.map(reviewer)),
        ("GET", ["versions"]) => {
            let versions = pull.versions.iter().rev();
            request.linked_list(versions.map(|(head, at)| json!({ "head_commit_sha": head, "created_at": time(*at) })))
        }
        ("PUT", ["merge"]) => merge(forge, request, &pull),
        _ => return None,
    })
}

fn list(forge: &Forge, request: &Request) -> Reply {
    let (state, branch) = (request.parameter("state").unwrap_or("all"), request.parameter("source_branch"));
    let pulls = forge.pulls.iter().rev().filter(|pull| branch.is_none_or(|branch| pull.branch == branch));
    request.linked_list(pulls.map(|pull| in_short(forge, pull)).filter(|it| state == "all" || it["state"] == state))
}

fn open(forge: &mut Forge, request: &Request) -> Reply {
    let branch = request.text("source_branch");
    if let Some(Pull { number, .. }) = forge.open_pull_from(branch) {
        let message = format!("Another open merge request already exists for this source branch: !{number}");
        return Reply::json(409, json!({ "message": [message] }));
    }
    let (into, title, body) = (request.text("target_branch"), request.text("title"), request.text("description"));
    match forge.add_pull(branch, into, title, body).cloned() {
        Some(opened) => Reply::json(201, in_full(forge, &opened)),
        None => Reply::json(400, json!({ "message": { "source_branch": ["does not exist"] } })),
    }
}

fn merge(forge: &mut Forge, request: &Request, pull: &Pull) -> Reply {
    let is_squashed = request.json["squash"] == true;
    match forge.obstacle(pull) {
        Some(Obstacle::Conflict) => refusal(422, "Branch cannot be merged"),
        Some(_) => refusal(405, "405 Method Not Allowed"),
        None if unless_empty(request.text("sha")).is_some_and(|wanted| wanted != pull.head) => {
            refusal(409, &format!("SHA does not match HEAD of source branch: {}", pull.head))
        }
        None if forge.rules.squashes_only && !is_squashed => refusal(422, "Branch cannot be merged"),
        None => {
            forge.merge(pull.number, is_squashed);
            let merged = forge.pull(pull.number).unwrap().clone();
            Reply::json(200, in_full(forge, &merged))
        }
    }
}

fn in_short(forge: &Forge, pull: &Pull) -> Value {
    let state = match pull.merged_as {
        Some(_) => "merged",
        None if pull.is_open => "opened",
        None => "closed",
    };
    json!({
        "id": pull.number + 500,
        "iid": pull.number,
        "web_url": format!("{}/{REPOSITORY}/-/merge_requests/{}", forge.url, pull.number),
        "title": pull.title,
        "description": unless_empty(&pull.body),
        "state": state,
        "sha": pull.head,
        "source_branch": pull.branch,
        "target_branch": pull.into,
        "source_project_id": PROJECT_ID + u64::from(pull.is_from_a_fork),
        "target_project_id": PROJECT_ID,
        "merge_commit_sha": pull.merged_as,
        "squash_commit_sha": null,
    })
}

fn in_full(forge: &Forge, pull: &Pull) -> Value {
    let status = match forge.obstacle(pull) {
        Some(Obstacle::NotOpen) => "not_open",
        Some(Obstacle::Unapproved) => "not_approved",
        Some(Obstacle::Unchecked) => "ci_must_pass",
        Some(Obstacle::Conflict) => "conflict",
        None => "mergeable",
    };
    let mut request = in_short(forge, pull);
    request["detailed_merge_status"] = status.into();
    // Until a new head has a pipeline, it is an earlier head's.
    request["head_pipeline"] = pull.versions.iter().rev().find_map(|(head, _)| pipelines::of(forge, head)).into();
    request
}

fn reviewer(review: &Review) -> Value {
    let state = if review.verdict == Verdict::Approve { "approved" } else { "requested_changes" };
    json!({ "user": user(&review.author), "state": state })
}
