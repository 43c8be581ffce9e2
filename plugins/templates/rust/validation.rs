//! A validation policy: runs beside the built-in, and bounds the size of fleets.

use celld_sdk::{
    Result,
    validation::{Finding, Input, ValidationPolicy},
};

/// The plugin's `settings` in the operator's configuration.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Policy {
    max_replicas: Option<i32>,
}

impl ValidationPolicy for Policy {
    fn validate(&self, input: &Input) -> Result<Vec<Finding>> {
        let Some(fleet) = input.fleet()? else { return Ok(Vec::new()) };
        let too_many = |max| {
            let remedy = format!("use at most {max}");
            Finding::error("spec.replicas", "house.replicas.tooMany", "the fleet is too large", &remedy)
                .with("max", max)
        };
        Ok(self.max_replicas.filter(|max| fleet.spec.replicas > *max).map(too_many).into_iter().collect())
    }
}

celld_sdk::export_validation!(Policy);

#[cfg(test)]
mod tests {
    use celld_sdk::testing;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_large_fleet_is_refused() {
        let input = testing::validation_input(&testing::fleet(json!({"replicas": 9})));
        assert_eq!(Policy { max_replicas: Some(5) }.validate(&input).unwrap()[0].field, "spec.replicas");
    }
}
