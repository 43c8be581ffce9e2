//! A capacity policy: the built-in one, with a floor under the count.

use celld_capacity::Builtin;
use celld_sdk::{
    Result,
    capacity::{CapacityPolicy, Decision, Input},
};

/// The plugin's `settings` in the operator's configuration.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Policy {
    floor: u32,
}

impl CapacityPolicy for Policy {
    fn decide(&self, input: &Input) -> Result<Decision> {
        let usual = Builtin::default().decide(input)?;
        Ok(usual.at_least(self.floor, input, "Floor", &format!("Keeping at least {} members", self.floor)))
    }
}

celld_sdk::export_capacity!(Policy);

#[cfg(test)]
mod tests {
    use celld_sdk::{capacity::Verdict, testing};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fleet_under_the_floor_grows_to_it() {
        let input = testing::capacity_input(testing::fleet(json!({"capacity": {}})), &[100, 100, 100]);
        assert_eq!(Policy { floor: 5 }.decide(&input).unwrap().verdict, Verdict::Target(5));
    }
}
