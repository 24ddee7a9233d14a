//! The models behind Databricks, MLflow's gateway and its deployment servers.

use url::Url;

use super::route::{CHAT_PATH, ModelRoute, Search, beside, ending_in, segment};
use crate::wire::{DecisionWire, EmbeddingWire, Wire};
use crate::{SetupError, address};

const TARGET: &str = "MLFLOW_DEPLOYMENTS_TARGET";
const DECISIONS_PATH: &str = "/typesafe/v1/systemone";

impl<'a> Search<'a> {
    pub fn databricks(&mut self, profile: Option<&str>) -> Result<ModelRoute<'a>, SetupError> {
        // Models are in the workspace that runs are logged to, unless something else is said.
        let is_unsaid = self.lookup.first(&["DATABRICKS_HOST", "DATABRICKS_CONFIG_PROFILE"]).is_none();
        let tracking = self.lookup.environment.value("MLFLOW_TRACKING_URI").filter(|_| is_unsaid);
        let profile = profile.or(tracking.and_then(|uri| uri.strip_prefix("databricks://")));
        let (base, credential) = self.lookup.databricks(profile, self.base_url.clone())?;
        if self.name.split('.').count() != 3 {
            return Ok(ModelRoute::compatible(ending_in(base, &format!("/serving-endpoints{CHAT_PATH}")), credential));
        }
        let ending = format!("/mlflow/v1{CHAT_PATH}");
        let url = ending_in(base, &format!("/ai-gateway{ending}"));
        let decisions = Some((DecisionWire::SystemOne, beside(&url, &ending, DECISIONS_PATH)));
        Ok(ModelRoute { decisions, ..ModelRoute::compatible(url, credential) })
    }

    pub fn gateway(&mut self) -> Result<ModelRoute<'a>, SetupError> {
        let ending = format!("/mlflow/v1{CHAT_PATH}");
        let route = self.on_server(&["MLFLOW_GATEWAY_URI", "MLFLOW_TRACKING_URI"], &format!("/gateway{ending}"))?;
        let invocations = format!("/{}/mlflow/invocations", segment(self.name));
        Ok(ModelRoute {
            decisions: Some((DecisionWire::SystemOne, beside(&route.url, &ending, DECISIONS_PATH))),
            embeddings: Some((EmbeddingWire::Deployed, beside(&route.url, &ending, &invocations))),
            ..route
        })
    }

    /// On the server that `MLFLOW_DEPLOYMENTS_TARGET` names, else on Databricks.
    pub fn endpoints(&mut self) -> Result<ModelRoute<'a>, SetupError> {
        match self.lookup.environment.value(TARGET) {
            None | Some("databricks") => self.databricks(None),
            Some(target) if let Some(profile) = target.strip_prefix("databricks://") => self.databricks(Some(profile)),
            Some(_) => {
                let route = self.on_server(&[TARGET], &format!("/endpoints/{}/invocations", segment(self.name)))?;
                let embeddings = Some((EmbeddingWire::Deployed, route.url.clone()));
                Ok(ModelRoute { wire: Some(Wire::Deployed), embeddings, ..route })
            }
        }
    }

    /// The route to `path` on the MLflow server that the first of `variables` names.
    fn on_server(&mut self, variables: &[&str], path: &str) -> Result<ModelRoute<'a>, SetupError> {
        let (mut base, setting) = match self.base_url.clone() {
            Some(base) => (base, "`base_url`"),
            None => {
                let variable = *self.lookup.chosen_by.insert(self.lookup.require(variables)?);
                let problem = "must be the http(s) address of the MLflow server that has the model";
                let url = Url::parse(variable.value).map_err(|_| SetupError::invalid(variable.name, problem))?;
                (url, variable.name)
            }
        };
        let credential = self.lookup.mlflow(&mut base)?;
        let url = ending_in(address::parse(base.as_str(), setting)?, path);
        let headers = self.headers(&[("x-mlflow-workspace", "MLFLOW_WORKSPACE")])?;
        Ok(ModelRoute { headers, ..ModelRoute::new(Wire::COMPATIBLE, url, credential) })
    }
}
