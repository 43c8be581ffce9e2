//! Encodes gauges and counters in the format that Prometheus scrapes.

use std::fmt;

use prometheus_client::{
    encoding::{DescriptorEncoder, NoLabelSet},
    metrics::MetricType,
};

pub type Labels = Vec<(&'static str, String)>;

pub struct Encoder<'a>(pub DescriptorEncoder<'a>);

impl Encoder<'_> {
    pub fn gauge(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, i64)>) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Gauge)?;
        series.into_iter().try_for_each(|(labels, value)| {
            if labels.is_empty() {
                family.encode_gauge(&value)
            } else {
                family.encode_family(&labels)?.encode_gauge(&value)
            }
        })
    }

    pub fn counter(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, u64)>) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Counter)?;
        series.into_iter().try_for_each(|(labels, value)| {
            family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&value, None)
        })
    }
}
