//! Takes a live fleet's load from Prometheus.

use std::{collections::BTreeMap, str::FromStr, time::Duration};

use celld_api::{CelldFleet, fleet::Layout, names::CONTAINER};
use celld_catalog::config::{InvalidValue, Query};
use celld_prometheus::{Client, QueryError};
use jiff::Timestamp;

use super::{
    LONGEST_MS, Row, Trace,
    columns::{self, CPU, MEMORY, signal_column},
    units,
};
use crate::figures;

/// Prometheus refuses a query for more than 11,000 points.
const POINTS_IN_A_QUERY: usize = 10_000;
/// A year at the default step has about half as many.
const MAX_POINTS: i64 = 1_000_000;
/// A rate needs two samples in its window, and Prometheus scrapes once a minute by default.
const SHORTEST_RATE_SECONDS: i64 = 180;

/// Each figure of `/state` that the operator exports, with the name of its metric.
const OPERATOR_METRICS: [(&str, &str); 5] = [
    ("resident_cells", "celld_fleet_resident_cells"),
    ("host_websockets", "celld_fleet_websockets"),
    ("activation_waiting", "celld_fleet_waiting_activations"),
    ("capacity_waiting", "celld_fleet_waiting_for_capacity"),
    ("pressured", "celld_fleet_pressured_members"),
];

/// The time to take the load from.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    /// The end of the period.
    pub end: Timestamp,
    /// The length of the period.
    pub length: Duration,
    /// The time between two values.
    pub step: Duration,
}

/// The value of `--query`, which is written `FIELD=PROMQL` or `FIELD:UNIT=PROMQL`.
#[derive(Clone, Debug)]
pub struct QueryFlag {
    field: String,
    unit: Option<String>,
    query: Query,
}

impl FromStr for QueryFlag {
    type Err = FetchError;

    fn from_str(text: &str) -> Result<Self, FetchError> {
        let form = "write FIELD=PROMQL or FIELD:UNIT=PROMQL, as in 'cpu:cores=sum(rate(...))'";
        let (target, query) = text.split_once('=').ok_or_else(|| FetchError::Invalid(form.to_owned()))?;
        let (field, unit) = match target.split_once(':') {
            Some((field, unit)) => (field, Some(unit.trim().to_owned())),
            None => (target, None),
        };
        Ok(Self { field: field.trim().to_owned(), unit, query: query.parse()? })
    }
}

/// Why no trace could be taken from Prometheus.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// A flag is not valid.
    #[error("{0}")]
    Invalid(String),
    /// A query is not valid, or cannot be written for this fleet.
    #[error(transparent)]
    Query(#[from] InvalidValue),
    /// The query for this field has failed.
    #[error("cannot get {0} from Prometheus: {1}")]
    Failed(String, QueryError),
    /// Prometheus has no data for the fleet.
    #[error(
        "Prometheus has no load of this fleet in that time{notes}; check the fleet's name and namespace, or replace this query \
        with --query 'cpu:cores=PROMQL': {query}"
    )]
    NoLoad {
        /// The query for CPU.
        query: String,
        /// The notes on the replies, each in parentheses.
        notes: String,
    },
}

/// The query that feeds one field.
struct Source {
    query: String,
    /// What turns the query's values into the field's unit.
    scale: f64,
}

impl Trace {
    /// Takes a fleet's load and these signals from Prometheus. Also returns a note for each thing that is missing.
    pub async fn fetch(
        client: &Client,
        fleet: &CelldFleet,
        signals: &BTreeMap<String, Query>,
        flags: &[QueryFlag],
        period: Period,
        max_plausible_memory_mib: u32,
    ) -> Result<(Self, Vec<String>), FetchError> {
        let times = times(period)?;
        let sources = sources(fleet, signals, flags, times[1] - times[0])?;
        let mut notes = Vec::new();
        let mut absent = Vec::new();
        let mut columns = Vec::new();
        let mut series = Vec::new();
        for (field, source) in &sources {
            let Some(values) = fetch_values(client, field, source, &times, &mut notes).await? else {
                absent.push(field.as_str());
                continue;
            };
            let highest = values.iter().flatten().copied().fold(0.0, f64::max);
            if let Some(units::Suspicion { unit, is_certain: true }) =
                units::suspected_unit(field, highest, max_plausible_memory_mib.into())
            {
                let own = units::own_unit(field);
                notes.push(format!(
                    "the highest {field} is {highest} {own}, which looks like {unit}; check the query's unit"
                ));
            }
            columns.push(field.clone());
            series.push(values);
        }

        // The fleet, or a metric that every sample needs, may be younger than the period.
        let is_needed = |field: &str| [CPU, MEMORY].contains(&field) || figures::is_required(field);
        let needed = columns.iter().zip(&series).filter(|(field, _)| is_needed(field));
        let starts = needed.filter_map(|(field, values)| Some((values.iter().position(Option::is_some)?, field)));
        let Some((first, youngest)) = starts.max().filter(|(first, _)| first + 1 < times.len()) else {
            let notes = notes.iter().map(|note| format!(" ({note})")).collect::<Vec<_>>().concat();
            return Err(FetchError::NoLoad { query: sources[CPU].query.clone(), notes });
        };
        if first > 0 {
            let start = Timestamp::from_second(times[first]).unwrap_or_default();
            notes.push(format!("Prometheus has no {youngest} of this fleet before {start}, so the run starts then"));
        }
        if !absent.is_empty() {
            notes.push(format!(
                "Prometheus has no series for these fields, so they are not used: {}",
                absent.join(", ")
            ));
        }
        let with_gaps = columns.iter().zip(&series).filter(|(_, values)| values[first..].contains(&None));
        let with_gaps = columns::list(with_gaps.map(|(field, _)| field));
        if !with_gaps.is_empty() {
            notes.push(format!(
                "these fields have gaps, in which the plugin gets no value and overload may go uncounted: {with_gaps}"
            ));
        }
        let rows = (first..times.len()).map(|index| Row {
            offset_ms: (times[index] - times[first]) * 1000,
            values: series.iter().map(|values| values[index]).collect(),
        });
        Ok((Self { start_ms: times[first] * 1000, rows: rows.collect(), columns }, notes))
    }
}

/// Returns the Unix times at which the queries are evaluated. There are at least two. Each is a multiple of the step,
/// because a server with a cache would move it to one.
fn times(period: Period) -> Result<Vec<i64>, FetchError> {
    let length = period.length.as_secs().cast_signed();
    let step = period.step.as_secs().cast_signed();
    let fault = |message: &str| Err(FetchError::Invalid(message.to_owned()));
    if length > LONGEST_MS / 1000 {
        return fault("--since is past the limit of 366 days; shorten it");
    }
    if !(1..=length).contains(&step) {
        return fault("--step is out of range; use from 1s up to the length of --since");
    }
    if length / step > MAX_POINTS {
        return fault("--since is over a million steps; shorten it, or raise --step");
    }
    let last = period.end.as_second() / step;
    Ok((last - length / step..=last).map(|index| index * step).collect())
}

/// Returns the query of each field.
fn sources(
    fleet: &CelldFleet,
    signals: &BTreeMap<String, Query>,
    flags: &[QueryFlag],
    step: i64,
) -> Result<BTreeMap<String, Source>, FetchError> {
    // A Deployment names its Pods with a hash and five characters, neither of which has a vowel.
    let suffix =
        if fleet.layout() == Layout::Deployment { "[b-df-hj-np-tv-xz24-9]{5,10}-[a-z0-9]{5}" } else { "[0-9]+" };
    let containers = format!(r#"{{namespace="$namespace", pod=~"${{fleet}}-{suffix}", container="{CONTAINER}"}}"#);
    let window = step.max(SHORTEST_RATE_SECONDS);
    // `max` counts a Pod once, even if two jobs scrape it or its container has just restarted.
    let cpu = format!("sum(max by (pod) (rate(container_cpu_usage_seconds_total{containers}[{window}s])))");
    let memory = format!("sum(max by (pod) (container_memory_working_set_bytes{containers}))");
    let mut all = vec![QueryFlag::from_str(&format!("cpu:cores={cpu}"))?, format!("memory:bytes={memory}").parse()?];
    // The operator's sums leave out a member that has not reported, which would look like less load.
    let reporting = operator_metric("celld_fleet_reporting_members");
    let ready = operator_metric("celld_fleet_ready_replicas");
    for (figure, metric) in OPERATOR_METRICS {
        all.push(format!("{figure}={} unless {reporting} < {ready}", operator_metric(metric)).parse()?);
    }

    let mut sources = BTreeMap::new();
    for (name, query) in signals {
        sources.insert(signal_column(name), Source { query: query.for_fleet(fleet)?, scale: 1.0 });
    }
    let signal_names: Vec<_> = signals.keys().map(String::as_str).collect();
    // Only a flag may take the place of a signal's own query.
    let defaults = all.iter().map(|flag| (flag, &[][..]));
    for (flag, signal_names) in defaults.chain(flags.iter().map(|flag| (flag, &signal_names[..]))) {
        let fault = |message: String| FetchError::Invalid(format!("--query {}: {message}", flag.field));
        let fields = columns::fields_for_flag(&flag.field, signal_names);
        if fields.is_empty() {
            return Err(fault(columns::unknown_field(&flag.field)));
        }
        for field in fields {
            let scale = match &flag.unit {
                Some(unit) => units::scale(&field, unit)
                    .ok_or_else(|| fault(format!("{unit:?} is not one of its units; {}", units::advice(&field))))?,
                None => 1.0,
            };
            sources.insert(field, Source { query: flag.query.for_fleet(fleet)?, scale });
        }
    }
    Ok(sources)
}

/// Returns the query for one of the operator's metrics of a fleet.
fn operator_metric(metric: &str) -> String {
    // Unless its scrape honors labels, Prometheus renames the operator's own `namespace` label.
    let [plain, renamed] = [r#"namespace="$namespace", exported_namespace="""#, r#"exported_namespace="$namespace""#]
        .map(|namespace| format!(r#"{metric}{{{namespace}, fleet="$fleet"}}"#));
    format!("max({plain} or {renamed})")
}

/// Returns a field's value at each of these times, with `None` where it is unknown. Returns `None` if Prometheus
/// certainly has no such series.
async fn fetch_values(
    client: &Client,
    field: &str,
    source: &Source,
    times: &[i64],
    notes: &mut Vec<String>,
) -> Result<Option<Vec<Option<f64>>>, FetchError> {
    let mut values = vec![None; times.len()];
    let mut is_partial = false;
    for chunk in times.chunks(POINTS_IN_A_QUERY) {
        let range = chunk[0]..=chunk[chunk.len() - 1];
        let series = match client.query_range(&source.query, range, times[1] - times[0]).await {
            Ok(series) => series,
            Err(QueryError::Partial(warning)) => {
                notes.push(format!("a reply for {field} is partial, and counts as unknown: {warning}"));
                is_partial = true;
                continue;
            }
            Err(error) => return Err(FetchError::Failed(field.to_owned(), error)),
        };
        for point in series.iter().flat_map(|one| &one.points) {
            let Ok(index) = times.binary_search(&(point.at_ms / 1000)) else { continue };
            // One series may take over from another, as when its Pod is replaced. Two at one time are not one number.
            if values[index].replace(units::convert(point.value, source.scale)).is_some() {
                return Err(FetchError::Failed(field.to_owned(), QueryError::NotOneNumber));
            }
        }
    }
    Ok((is_partial || values.iter().any(Option::is_some)).then_some(values))
}
