//! A unit of work: one transaction, and the hints that follow its commit.

use std::collections::HashSet;

use baton_engine::Timestamp;
use baton_store::Writer;

use crate::signals::Topic;
use crate::{ControlPlane, Result};

pub(crate) struct Work<'a> {
    pub plane: &'a ControlPlane,
    pub db: Writer,
    pub now: Timestamp,
    topics: HashSet<Topic>,
}

impl ControlPlane {
    pub(crate) async fn begin(&self) -> Result<Work<'_>> {
        let db = self.store.write().await?;
        Ok(Work { plane: self, db, now: crate::now(), topics: HashSet::new() })
    }
}

impl Work<'_> {
    pub fn raise(&mut self, topic: Topic) {
        self.topics.insert(topic);
    }

    pub async fn commit(self) -> Result<()> {
        self.db.commit().await?;
        for topic in &self.topics {
            self.plane.signals.raise(topic);
        }
        Ok(())
    }
}
