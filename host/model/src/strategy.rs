//! A StatefulSet's `updateStrategy`, which the operator owns. Plugins render partition 0, and a fleet has that
//! partition whenever no update is in progress.

use serde_json::{Value, json};

use crate::facts::Child;

/// Which Pods get the StatefulSet's latest template.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// The StatefulSet controller replaces the Pods from this ordinal up. A lower Pod that is created again gets the
    /// last template that every member was Ready on.
    Partition(i32),
    /// The controller replaces no Pod, and every Pod that is created gets the latest template.
    OnDelete,
}

impl Strategy {
    /// Reads the strategy of a StatefulSet.
    pub fn of(workload: &Child) -> Self {
        let spec = workload.spec.read();
        let strategy = &spec["updateStrategy"];
        if strategy["type"] == "OnDelete" {
            return Self::OnDelete;
        }
        let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or_default();
        Self::Partition(partition.try_into().unwrap_or(i32::MAX))
    }

    /// Returns true if a new Pod with this ordinal gets the latest template.
    pub fn updates(self, ordinal: i32) -> bool {
        match self {
            Self::Partition(partition) => ordinal >= partition,
            Self::OnDelete => true,
        }
    }

    /// Sets this strategy in a StatefulSet's spec.
    pub fn write_to(self, workload: &mut Child) {
        workload.spec.edit(|spec| {
            let strategy: &mut Value = &mut spec["updateStrategy"];
            match self {
                Self::Partition(partition) => {
                    strategy["type"] = "RollingUpdate".into();
                    strategy["rollingUpdate"]["partition"] = partition.into();
                }
                Self::OnDelete => *strategy = json!({"type": "OnDelete"}),
            }
        });
    }
}
