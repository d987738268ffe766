//! No bytes may make a loader panic, nor the showing of what it found.

#![no_main]

use baton_sop::{Known, Loaded, Lookup, Project, Report, Role, Skill, Sop};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let project = show(Project::load("project.yaml", bytes)).unwrap_or_default();
    let known = Known { roles: &["developer", "reviewer"], project: &project, sops: &|_| Lookup::in_file(bytes) };
    show(Sop::load("sop.yaml", bytes, known));
    show(Role::load("role.md", bytes));
    show(Skill::load("SKILL.md", bytes));
});

fn show<T>(loaded: Result<Loaded<T>, Report>) -> Option<T> {
    let (Ok(Loaded { warnings: report, .. }) | Err(report)) = &loaded;
    std::hint::black_box(report.to_string());
    loaded.ok().map(|loaded| loaded.value)
}
