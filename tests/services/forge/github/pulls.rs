//! Pull requests, their reviews, and merging.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::{REPOSITORY_ID, refusal, time, user};
use crate::services::forge::state::{Obstacle, Review};
use crate::services::forge::{Forge, Pull, REPOSITORY, Verdict, unless_empty};
use crate::services::mock::{Reply, Request};

/// What one that is not merged has as its merge commit.
const TRIAL_MERGE: &str = "7777777777777777777777777777777777777777";

pub fn answer(forge: &mut Forge, request: &Request, path: &[&str]) -> Option<Reply> {
    let [number, path @ ..] = path else {
        return Some(if request.method == "POST" { open(forge, request) } else { list(forge, request) });
    };
    let mut found = forge.pull(number.parse().ok()?)?.clone();
    let reviews = forge.reviews.iter().filter(|review| review.pull == found.number);
    Some(match (request.method.as_str(), path) {
        ("GET", []) => Reply::json(200, pull(forge, &found)),
        ("PATCH", []) => {
            match request.text("state") {
                "closed" => found.is_open = false,
                _ => found.body = request.text("body").into(),
            }
            *forge.pull(found.number)? = found.clone();
            Reply::json(200, pull(forge, &found))
        }
        ("GET", ["reviews"]) => request.linked_list(reviews.map(review)),
        ("GET", ["comments"]) => request.linked_list(reviews.flat_map(remarks)),
        ("PUT", ["merge"]) => merge(forge, request, &found),
        _ => return None,
    })
}

fn list(forge: &Forge, request: &Request) -> Reply {
    let state = request.parameter("state").unwrap_or("open");
    // A branch without its owner selects nothing, and so leaves everything in.
    let head = request.parameter("head").filter(|head| head.contains(':'));
    let pulls = forge.pulls.iter().rev().map(|it| pull(forge, it));
    let pulls = pulls.filter(|pull| head.is_none_or(|head| pull["head"]["label"] == head));
    request.linked_list(pulls.filter(|pull| state == "all" || pull["state"] == state))
}

fn open(forge: &mut Forge, request: &Request) -> Reply {
    let invalid = |error| Reply::json(422, json!({ "message": "Validation Failed", "errors": [error] }));
    let branch = request.text("head");
    if forge.open_pull_from(branch).is_some() {
        let message = format!("A pull request already exists for acme:{branch}.");
        return invalid(json!({ "resource": "PullRequest", "code": "custom", "message": message }));
    }
    match forge.add_pull(branch, request.text("base"), request.text("title"), request.text("body")).cloned() {
        Some(opened) => Reply::json(201, pull(forge, &opened)),
        None => invalid(json!({ "resource": "PullRequest", "field": "head", "code": "invalid" })),
    }
}

fn merge(forge: &mut Forge, request: &Request, pull: &Pull) -> Reply {
    let method = unless_empty(request.text("merge_method")).unwrap_or("merge");
    if unless_empty(request.text("sha")).is_some_and(|wanted| wanted != pull.head) {
        return refusal(409, "Head branch was modified. Review and try the merge again.");
    }
    let message = match forge.obstacle(pull) {
        Some(Obstacle::NotOpen | Obstacle::Conflict) => "Pull Request is not mergeable",
        Some(Obstacle::Unapproved) => "At least 1 approving review is required by reviewers with write access.",
        Some(Obstacle::Unchecked) => "Required status checks have not succeeded.",
        None if forge.rules.squashes_only && method != "squash" => "Such merges are not allowed on this repository.",
        None => return Reply::json(200, json!({ "merged": true, "sha": forge.merge(pull.number, method != "merge") })),
    };
    refusal(405, message)
}

fn pull(forge: &Forge, pull: &Pull) -> Value {
    let (owner, repository) = if pull.is_from_a_fork { ("forker", REPOSITORY_ID + 1) } else { ("acme", REPOSITORY_ID) };
    let label = format!("{owner}:{}", pull.branch);
    json!({
        "number": pull.number,
        "html_url": format!("{}/{REPOSITORY}/pull/{}", forge.url, pull.number),
        "title": pull.title,
        "body": unless_empty(&pull.body),
        "state": if pull.is_open { "open" } else { "closed" },
        "merged_at": pull.merged_as.as_ref().map(|_| time(UNIX_EPOCH)),
        "merge_commit_sha": pull.merged_as.as_deref().unwrap_or(TRIAL_MERGE),
        "head": { "ref": pull.branch, "label": label, "sha": pull.head, "repo": { "id": repository } },
        "base": { "ref": pull.into, "sha": forge.git.head_of(&pull.into), "repo": { "id": REPOSITORY_ID } },
    })
}

fn review(review: &Review) -> Value {
    let state = match review.verdict {
        _ if review.is_dismissed => "DISMISSED",
        Verdict::Approve => "APPROVED",
        Verdict::RequestChanges => "CHANGES_REQUESTED",
        Verdict::Comment => "COMMENTED",
    };
    json!({
        "id": review.id,
        "user": user(&review.author),
        "state": state,
        "body": review.text,
        "commit_id": review.commit,
        "submitted_at": time(review.time),
    })
}

fn remarks(review: &Review) -> impl Iterator<Item = Value> {
    review.remarks.iter().map(|(file, line, text)| {
        json!({ "pull_request_review_id": review.id, "path": file, "line": line, "original_line": line, "body": text })
    })
}
