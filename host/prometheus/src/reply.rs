//! Reads the replies of the Prometheus API.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::QueryError;

/// One value of a series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// The time of the evaluation, in Unix milliseconds.
    pub at_ms: i64,
    /// The value, which is finite.
    pub value: f64,
}

/// One series of a range query.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// The name of the metric. The result of a function or an aggregation has none.
    pub name: Option<String>,
    /// The finite values, oldest first.
    pub points: Vec<Point>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    status: String,
    error: Option<String>,
    warnings: Option<Vec<String>>,
    /// VictoriaMetrics marks a partial reply with this field.
    is_partial: Option<bool>,
    data: Option<Data>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    result_type: String,
    result: Value,
}

/// Returns the data of a reply that is successful and complete. A sum over part of the data would look like less load.
fn complete_data(body: &[u8]) -> Result<Data, QueryError> {
    let reply: Reply = serde_json::from_slice(body).map_err(|_| QueryError::Unreadable)?;
    if reply.status != "success" {
        let refusal = reply.error.map(|cause| QueryError::Refused(celld_text::clean(&cause, 200)));
        return Err(refusal.unwrap_or(QueryError::Unreadable));
    }
    // Prometheus and Thanos report a store that failed as a warning. A warning that starts like this is only advice
    // about the query, such as that a metric might not be a counter.
    if let Some(warning) = reply.warnings.iter().flatten().find(|warning| !warning.starts_with("PromQL ")) {
        return Err(QueryError::Partial(celld_text::clean(warning, 200)));
    }
    if reply.is_partial == Some(true) {
        return Err(QueryError::Partial("a storage node did not answer".to_owned()));
    }
    reply.data.ok_or(QueryError::Unreadable)
}

pub fn read_instant(body: &[u8]) -> Result<Point, QueryError> {
    let data = complete_data(body)?;
    let pair = match (data.result_type.as_str(), data.result.as_array().map(Vec::as_slice)) {
        ("scalar", _) => &data.result,
        ("vector", Some([series])) => &series["value"],
        ("vector", Some([])) => return Err(QueryError::NoSeries),
        _ => return Err(QueryError::NotOneNumber),
    };
    point(pair).ok_or(QueryError::NotFinite)
}

/// Reads the reply to a `query_range` request.
pub fn read_range(body: &[u8]) -> Result<Vec<Series>, QueryError> {
    #[derive(Deserialize)]
    struct Entry {
        metric: BTreeMap<String, String>,
        values: Vec<Value>,
    }
    let entries = Vec::<Entry>::deserialize(complete_data(body)?.result).map_err(|_| QueryError::Unreadable)?;
    let series = entries.into_iter().map(|mut entry| Series {
        name: entry.metric.remove("__name__"),
        points: entry.values.iter().filter_map(point).collect(),
    });
    Ok(series.collect())
}

/// Reads a pair of a time in seconds and a number in a string. Returns `None` if the number is not finite.
#[allow(clippy::cast_possible_truncation, reason = "the cast saturates")]
fn point(pair: &Value) -> Option<Point> {
    let value = pair[1].as_str()?.parse::<f64>().ok().filter(|value| value.is_finite())?;
    Some(Point { at_ms: (pair[0].as_f64()? * 1000.0).round() as i64, value })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_complete_reply_has_a_value() {
        let partial = |warning: &str| Err(QueryError::Partial(warning.to_owned()));
        let value = Ok(Point { at_ms: 1500, value: 7.0 });
        for (field, content, expected) in [
            ("warnings", json!(null), value.clone()),
            ("warnings", json!(["PromQL info: metric might not be a counter"]), value.clone()),
            ("infos", json!(["anything"]), value.clone()),
            ("isPartial", json!(false), value),
            ("warnings", json!(["store 2 is down"]), partial("store 2 is down")),
            ("isPartial", json!(true), partial("a storage node did not answer")),
            ("data", json!({"resultType": "vector", "result": []}), Err(QueryError::NoSeries)),
            ("data", json!({"resultType": "vector", "result": [{}, {}]}), Err(QueryError::NotOneNumber)),
            ("data", json!({"resultType": "scalar", "result": [1, "NaN"]}), Err(QueryError::NotFinite)),
        ] {
            let mut reply = json!({"status": "success", "data": {"resultType": "scalar", "result": [1.5, "7"]}});
            reply[field] = content;
            assert_eq!(read_instant(reply.to_string().as_bytes()), expected, "{reply}");
        }
    }
}
