//! Lessons and playbooks in a browser.

use serde_json::json;

use super::browser::Browser;
use crate::harness::{World, assert_has};
use crate::learning::workshop::{HELPFUL, Workshop, greet};

#[test]
fn a_lesson_is_curated_and_a_version_is_read_with_its_evidence_and_restored() {
    let world = World::new();
    let (workshop, repo) = Workshop::open(&world, "runtime: api\nevolve: { trials: 2 }");
    workshop.add_golden_tasks(&world, &repo);
    let experiment = workshop.evolve(&world, json!({ "add_rules": [HELPFUL] }));
    let browser = Browser::of(&world);

    browser.open("/memory");
    browser.fill("#add [name=text]", "Greet <b>people</b> by name.");
    browser.click("#add button");
    browser.until_shown("main", "Greet <b>people</b> by name.");
    browser.click("[value=pin]");
    browser.until_shown("main", "pinned");
    let (lesson, run) = (world.json(&["memory", "list"])[0]["id"].clone(), greet(&world, &repo, "dee").id);
    let lesson = format!("/memory/{}", lesson.as_str().unwrap());
    let pages = [
        ("/memory?words=greeting", "by name"),
        (&lesson, &run),
        ("/playbooks", "25% (1 of 4)"),
        ("/playbooks/writer", "6 of 6 trials passed with the change"),
        ("/golden", "Adopted as version 2"),
        (&format!("/golden/{}", experiment["run"].as_str().unwrap()), HELPFUL),
    ];
    for (width, scheme) in [(390, "dark"), (1280, "light")] {
        browser.emulate(width, scheme);
        for (path, words) in pages {
            browser.open(path);
            browser.until_shown("main", words);
            assert_eq!(browser.barriers(), json!([]), "{path}");
            browser.keep_picture(&format!("{}-{scheme}", path.replace(['/', '?'], "-")));
        }
    }

    browser.open(&lesson);
    browser.click("#revoke button");
    browser.confirm();
    browser.until_shown("main", "revoked");
    browser.open("/playbooks/writer?version=1");
    assert_has(&browser.text("main"), "A first draft.");
    browser.click("#restore button");
    browser.until_shown("main", "Restores version 1.");
    assert_eq!(greet(&world, &repo, "eve").outcomes("test"), ["rejected", "passed"]);
}
