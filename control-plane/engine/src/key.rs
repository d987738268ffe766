//! Names a node of a run, or one instance of a `for_each` node.

use baton_sop::{MAX_INSTANCES, NodeIndex};
use serde::{Deserialize, Serialize};

/// One number, so that keys sort as a run is listed: each node, and then its instances.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeKey(pub i64);

impl NodeKey {
    /// The node that an SOP lists first.
    pub const FIRST: Self = Self(0);
    pub const ALL: std::ops::RangeInclusive<Self> = Self(0)..=Self(i64::MAX);
    /// The distance from one node's key to the next one's.
    pub const STRIDE: i64 = 100_000;

    pub fn index(self) -> NodeIndex {
        (self.0 / Self::STRIDE) as NodeIndex
    }

    /// Its `index` in the list, if it is an instance.
    pub fn position(self) -> Option<u32> {
        (self.0 % Self::STRIDE - 1).try_into().ok()
    }

    /// The node itself, or the one that it is an instance of.
    pub fn node(self) -> Self {
        self.index().into()
    }

    pub fn instance(self, position: u32) -> Self {
        Self(self.node().0 + 1 + i64::from(position.min(MAX_INSTANCES)))
    }

    pub fn instances(self, count: u32) -> impl Iterator<Item = Self> + Clone {
        (0..count).map(move |position| self.instance(position))
    }
}

impl From<NodeIndex> for NodeKey {
    fn from(index: NodeIndex) -> Self {
        Self(index as i64 * Self::STRIDE)
    }
}

impl From<i64> for NodeKey {
    fn from(number: i64) -> Self {
        Self(number)
    }
}
