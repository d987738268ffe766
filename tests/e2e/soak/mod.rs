//! The soak: a team's night on the whole product, while processes are killed. `scripts/soak` runs it at full size.
//!
//! `BATON_SOAK_USERS` and `BATON_SOAK_TASKS` say how large it is, and `BATON_SOAK_MINUTES` how long it may take.

mod evening;
mod morning;
mod night;
mod vitals;
mod work;

mod as_root {
    use std::time::{Duration, Instant};

    use super::evening::Office;
    use super::{morning, night};
    use crate::harness::number_from;

    #[test]
    fn a_teams_night_ends_with_each_task_merged_or_waiting_for_a_stated_reason() {
        let users = number_from("BATON_SOAK_USERS").unwrap_or(3) as usize;
        let tasks = number_from("BATON_SOAK_TASKS").unwrap_or(8) as usize;
        let patience = Duration::from_secs(60 * number_from("BATON_SOAK_MINUTES").unwrap_or(10));

        let mut office = Office::open(users);
        office.queue(tasks);
        let began = Instant::now();
        let vitals = night::pass(&mut office, patience);
        println!("{tasks} tasks of {users} users in {:.0?}", began.elapsed());
        morning::inspect(&mut office);
        vitals.assert_flat(&office.cluster);
    }
}
