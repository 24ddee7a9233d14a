//! One step's models and origins, checked before the run starts.

use std::sync::Arc;

use reqwest::header::{HeaderMap, HeaderName};
use scorebox_auth::{Error as AuthError, sensitive};
use scorebox_model::secret::{Context, find_in_setting};
use scorebox_model::{Access, Object, Secret, SecretHeader, Variable};
use url::Url;

use crate::address::{self, Connections, origin_of};
use crate::endpoint::Patience;
use crate::fetch::Origin;
use crate::model::Model;
use crate::shared::Shared;
use crate::{SetupError, cache, prompt, provider};

pub(crate) struct StepAccess {
    pub shared: Arc<Shared>,
    /// The step's own model first, then the approved ones.
    pub models: Vec<Model>,
    pub params: Object,
    pub origins: Vec<Origin>,
    pub cache: Option<bool>,
}

impl StepAccess {
    pub fn new(shared: &Arc<Shared>, access: &Access) -> Result<Self, SetupError> {
        prompt::check_user_params(&access.inference_params)?;
        let granted = access.http.iter().map(|origin| address::parse(&origin_of(origin)?, origin));
        let granted = granted.collect::<Result<Vec<Url>, _>>()?;
        let mut origins =
            granted.iter().map(|url| open_origin(shared, url, &granted)).collect::<Result<Vec<_>, _>>()?;

        let mut model_secrets = Vec::new();
        for secret in &access.secrets {
            let wanted = secret.origin.as_deref().map(origin_of).transpose()?;
            let origin = match (&wanted, &mut origins[..]) {
                (None, [only]) => Some(only),
                (None, [_, ..]) => return Err(misdirected(secret, "needs an `origin`, as several are granted")),
                (_, origins) => origins.iter_mut().find(|origin| Some(&origin.name) == wanted.as_ref()),
            };
            match origin {
                Some(origin) => _ = add_secret(shared, secret, &mut origin.secrets)?,
                None if access.model.is_some() => model_secrets.push((secret, wanted)),
                None => return Err(misdirected(secret, "is for no granted origin; add its origin to `allow.http`")),
            }
        }

        let mut models = Vec::new();
        if let Some(own) = &access.model {
            for uri in std::iter::once(own).chain(access.approved_models.iter().filter(|uri| *uri != own)) {
                // The step's endpoint and headers are meant for its own provider.
                let is_own_provider = provider::split(uri)?.0 == provider::split(own)?.0;
                let base_url = access.base_url.as_deref().filter(|_| is_own_provider);
                let route = provider::resolve(uri, base_url, &shared.settings.environment)?;
                let headers = match is_own_provider {
                    true => model_headers(shared, access, &model_secrets, &route)?,
                    false => HeaderMap::new(),
                };
                models.push(Model::new(shared, uri, route, headers)?);
            }
        }
        let params = access.inference_params.clone();
        Ok(Self { shared: shared.clone(), models, params, origins, cache: access.cache })
    }
}

fn open_origin(shared: &Shared, url: &Url, granted: &[Url]) -> Result<Origin, SetupError> {
    let name = url.origin().ascii_serialization();
    let same_port = granted.iter().filter(|other| other.port_or_known_default() == url.port_or_known_default());
    let connections = Connections::guarded(url, same_port.filter_map(address::literal).collect());
    Ok(Origin {
        endpoint: shared.endpoint(&name, cache::key([name.as_bytes()]), Patience::WITH_SERVERS)?,
        name,
        secrets: HeaderMap::new(),
        connections,
    })
}

fn model_headers(
    shared: &Shared,
    access: &Access,
    secrets: &[(&SecretHeader, Option<String>)],
    route: &provider::ModelRoute,
) -> Result<HeaderMap, SetupError> {
    let mut headers = HeaderMap::new();
    for (name, text) in &access.extra_headers {
        let setting = format!("`extra_headers.{name}`");
        let value = sensitive(&setting, text)?;
        for key in find_in_setting(name, text, Context::Setting) {
            shared.redactor.learn(&Secret::new(&text[key]));
        }
        headers.insert(header_name(&setting, name)?, value);
    }
    for (secret, origin) in secrets {
        if origin.as_ref().is_some_and(|origin| *origin != route.url.origin().ascii_serialization()) {
            return Err(misdirected(secret, "is for neither a granted origin nor the model's; correct its `origin`"));
        }
        let variable = add_secret(shared, secret, &mut headers)?;
        if let (None, Some(address)) = (origin, &route.chosen_by) {
            address.may_receive(&variable).map_err(AuthError::from)?;
        }
    }
    Ok(headers)
}

fn add_secret<'a>(
    shared: &'a Shared,
    secret: &SecretHeader,
    headers: &mut HeaderMap,
) -> Result<Variable<'a>, SetupError> {
    let name = header_name(&format!("the secret header `{}`", secret.header), &secret.header)?;
    let missing =
        || AuthError::Missing { user: format!("the header `{}`", secret.header), variable: secret.env.clone() };
    let variable = shared.settings.environment.get(&secret.env).ok_or_else(missing)?;
    shared.redactor.learn(&Secret::new(variable.value));
    headers.insert(name, sensitive(&secret.env, &format!("{}{}", secret.prefix, variable.value.trim()))?);
    Ok(variable)
}

fn header_name(setting: &str, name: &str) -> Result<HeaderName, SetupError> {
    name.parse().map_err(|_| SetupError::invalid(setting, "is not a header's name; use letters, digits and `-`"))
}

fn misdirected(secret: &SecretHeader, problem: &str) -> SetupError {
    SetupError::invalid(format!("the secret {}", secret.env), problem)
}
