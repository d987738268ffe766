//! The addresses of pages.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const IN_A_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub fn run(id: &str) -> String {
    format!("/runs/{}", segment(id))
}

pub fn node(run_id: &str, id: &str) -> String {
    format!("{}/nodes/{}", run(run_id), segment(id))
}

pub fn decision(run_id: &str, id: &str) -> String {
    format!("{}/decision", node(run_id, id))
}

pub fn chat(id: &str) -> String {
    format!("/chats/{}", segment(id))
}

pub fn task(key: &str) -> String {
    format!("/tasks/{}", segment(key))
}

pub fn lesson(id: &str) -> String {
    format!("/memory/{}", segment(id))
}

pub fn playbook(role: &str) -> String {
    format!("/playbooks/{}", segment(role))
}

pub fn experiment(run_id: &str) -> String {
    format!("/golden/{}", segment(run_id))
}

pub fn blob(project: &str, digest: &str, name: &str) -> String {
    format!("/blobs/{}/{}/{}", segment(project), segment(digest), segment(name))
}

pub fn segment(text: &str) -> String {
    utf8_percent_encode(text, IN_A_SEGMENT).to_string()
}
