//! `mlflow:/…`, for data that a server holds.

use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::text::printable;

/// Rows on an MLflow server.
#[derive(Clone, Debug, PartialEq)]
pub enum MlflowAddress {
    /// `mlflow:/datasets/NAME`, where the name may also be an id.
    Dataset(String),
    /// `mlflow:/traces?filter=…`, newest first.
    Traces {
        /// In MLflow's search syntax. It may be empty.
        filter: String,
    },
    /// `mlflow:/runs/ID`.
    Run(String),
}

impl MlflowAddress {
    /// Whether `text` is meant as one, well formed or not.
    pub fn is_meant(text: &str) -> bool {
        text.starts_with("mlflow:")
    }
}

impl FromStr for MlflowAddress {
    type Err = String;

    fn from_str(uri: &str) -> Result<Self, String> {
        let path = uri.strip_prefix("mlflow:/").unwrap_or_default();
        let address = match path.split_once(['/', '?']).unwrap_or((path, "")) {
            ("datasets", name) if !name.is_empty() => Some(Self::Dataset(name.to_owned())),
            ("runs", id) if !id.is_empty() => Some(Self::Run(id.to_owned())),
            ("traces", "") => Some(Self::Traces { filter: String::new() }),
            // A filter as people type it has quotes or spaces, and its `%` is a wildcard of LIKE.
            ("traces", query) => query.strip_prefix("filter=").map(|filter| Self::Traces {
                filter: if filter.contains([' ', '\'', '"']) {
                    filter.to_owned()
                } else {
                    percent_decode_str(&filter.replace('+', " ")).decode_utf8_lossy().into_owned()
                },
            }),
            _ => None,
        };
        address.ok_or_else(|| {
            format!(
                "`{}` is not data in MLflow; write mlflow:/datasets/NAME, mlflow:/traces?filter=FILTER or mlflow:/runs/ID",
                printable(uri)
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_may_be_typed_or_percent_encoded() {
        let filter = |text: &str| MlflowAddress::Traces { filter: text.to_owned() };
        let parse = |uri| MlflowAddress::from_str(uri).unwrap();
        assert_eq!(parse("mlflow:/traces?filter=tags.a LIKE '%ab+c&d%'"), filter("tags.a LIKE '%ab+c&d%'"));
        assert_eq!(parse("mlflow:/traces?filter=tags.a+%3D%20%27b%27"), filter("tags.a = 'b'"));
        assert_eq!(parse("mlflow:/traces"), filter(""));
        assert_eq!(parse("mlflow:/datasets/a/b?"), MlflowAddress::Dataset("a/b?".to_owned()));
        for bad in ["mlflow:/traces?limit=3", "mlflow:/datasets/", "mlflow:/run/1", "mlflow://host/traces"] {
            assert!(MlflowAddress::from_str(bad).is_err(), "{bad}");
        }
    }
}
