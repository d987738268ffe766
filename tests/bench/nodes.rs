//! Trivial nodes: one alone, a chain, and many at once. Also the idle daemons, and `baton status`.

use std::time::Duration;

use tokio::time::sleep;

use crate::harness::World;
use crate::nomad::Nomad;
use crate::site::{LANES, Site, chain, cpu_time, family_memory};
use crate::table::Figure::{Bytes, Cores, Time};
use crate::table::{Figure, Goal, NO_MARKS, Table, in_lanes, median_time, must};
use crate::{sandbox, temporal};

pub const CHAIN: u32 = 200;
/// Longer than an idle thread lives.
const SETTLING: Duration = Duration::from_secs(12);
const IDLING: Duration = Duration::from_secs(20);
/// The kernel tears namespaces down later, which would slow whatever comes next.
const DRAINING: Duration = Duration::from_secs(1);

struct OfNomad {
    resident: Figure,
    proportional: Figure,
    alone: Figure,
    many: Figure,
}

pub async fn measure(table: &mut Table, is_alone: bool) {
    let temporal = (!is_alone).then(temporal::measure);
    let nomad = if is_alone { None } else { Some(measure_nomad().await) };
    let (temporal, nomad) = (temporal.as_ref(), nomad.as_ref());

    let site = Site::start(World::new());
    let [one, long] = [1, CHAIN as usize].map(|length| chain(length, "/bin/true", "secrets: [TOKEN]"));
    site.run(&one).await;
    if let Some(nomad) = nomad {
        measure_idling(table, &site, nomad).await;
    }

    let (work, alone) = ("Submit to finished, one node", Time(median_time(200, async || site.run(&one).await).await));
    table.against(
        work,
        alone,
        ("Temporal", temporal.map(|figures| figures.alone())),
        Goal::Faster(must(5.0).aim(10.0)),
    );
    table.against(work, alone, ("Nomad", nomad.map(|figures| figures.alone)), Goal::Faster(must(30.0).aim(70.0)));

    let (work, linked) =
        ("One node in a chain of 200", Time(median_time(3, async || site.run(&long).await).await / CHAIN));
    table.against(
        work,
        linked,
        ("Temporal", temporal.map(|figures| figures.linked())),
        Goal::Faster(must(5.0).aim(10.0)),
    );
    sleep(DRAINING).await;
    let bubblewrap = ("bubblewrap", Time(median_time(200, async || sandbox::bubblewrap()).await));
    table.compare(work, linked, bubblewrap, Goal::Within(must(2.5)));

    sleep(DRAINING).await;
    let mut status = site.world.command(&["status"]);
    let status = median_time(200, async || assert!(status.output().unwrap().status.success())).await;
    table.compare("`baton status`, whole process", Time(status), bubblewrap, Goal::Within(must(3.0).aim(1.5)));

    let (work, many) = ("Nodes, 16 at a time", in_lanes(2000, LANES, async || site.run(&one).await).await);
    table.against(work, many, ("Temporal", temporal.map(|figures| figures.many())), Goal::Faster(must(5.0).aim(15.0)));
    table.against(work, many, ("Nomad", nomad.map(|figures| figures.many)), Goal::Faster(must(15.0).aim(50.0)));
}

async fn measure_idling(table: &mut Table, site: &Site, nomad: &OfNomad) {
    let processes = || site.daemons.iter().map(|daemon| daemon.id());
    sleep(SETTLING).await;
    let memory = |field| Bytes(processes().map(|process| family_memory(process, field)).sum());
    let goal = Goal::Within(must(0.5).aim(0.25));
    table.compare("Idle memory, both daemons", memory("VmRSS"), ("Nomad", nomad.resident), goal);
    let work = "The same, with shared pages counted once";
    table.compare(work, memory("Pss"), ("Nomad", nomad.proportional), Goal::Within(NO_MARKS));
    let before: Duration = processes().map(cpu_time).sum();
    sleep(IDLING).await;
    let used = processes().map(cpu_time).sum::<Duration>().saturating_sub(before);
    table.at_most("Idle CPU, both daemons", Cores(used.div_duration_f64(IDLING)), Cores(0.01));
}

async fn measure_nomad() -> OfNomad {
    let nomad = Nomad::start(None).await;
    nomad.register("true", &["/bin/true"]).await;
    let run = async || nomad.until(&nomad.dispatch("true").await, &["complete"]).await;
    run().await;
    sleep(SETTLING).await;
    let [resident, proportional] = ["VmRSS", "Pss"].map(|field| Bytes(family_memory(nomad.process(), field)));
    OfNomad { resident, proportional, alone: Time(median_time(15, run).await), many: in_lanes(128, LANES, run).await }
}
