//! A healing policy: the built-in one, except that fleets with a label keep their disks.

use celld_healing::Builtin;
use celld_sdk::{
    Result,
    healing::{Decision, HealingPolicy, Input, Verdict},
};

/// The plugin's `settings` in the operator's configuration.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Policy {
    keep_label: String,
}

impl HealingPolicy for Policy {
    fn decide(&self, input: &Input) -> Result<Decision> {
        let usual = Builtin::default().decide(input)?;
        Ok(match usual.verdict {
            Verdict::ReplaceDisk(member) if input.fleet.label(&self.keep_label).is_some() => {
                let message =
                    format!("Member {member} keeps its disk, because the fleet is labelled {}", self.keep_label);
                Decision::new(Verdict::Nothing, "DiskKept", &message)
            }
            _ => usual,
        })
    }
}

celld_sdk::export_healing!(Policy);

#[cfg(test)]
mod tests {
    use celld_sdk::testing;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_fleet_with_the_label_keeps_the_disk() {
        let mut input = testing::healing_input(testing::fleet(json!({"profile": "PersistentFleet"})));
        let pod = input.members[2].pod.as_mut().unwrap();
        pod.ready = false;
        pod.waiting = vec!["CrashLoopBackOff".to_owned()];
        let policy = Policy { keep_label: "precious".to_owned() };
        assert_eq!(policy.decide(&input).unwrap().verdict, Verdict::ReplaceDisk(2));
        input.fleet.metadata.labels = Some([("precious".to_owned(), "true".to_owned())].into());
        assert_eq!(policy.decide(&input).unwrap().verdict, Verdict::Nothing);
    }
}
