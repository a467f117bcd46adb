//! Making a client for Azure or S3 out of environment variables.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::client::SpawnedReqwestConnector;
use object_store::{ClientOptions, ObjectStore, RetryConfig};

use crate::adapters::storage::runtime;
use crate::adapters::storage::variables::{AWS, AZURE, Variables};
use crate::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// The library would try for three minutes. A write that fails waits in the outbox instead.
const RETRY_TIMEOUT: Duration = Duration::from_secs(2);
const RETRIES: usize = 3;

pub type Client = Arc<dyn ObjectStore>;

#[derive(Clone, Copy)]
pub enum Service {
    Azure,
    S3,
}

pub struct Settings {
    pub service: Service,
    pub container: String,
    pub variables: Variables,
}

impl Settings {
    /// A client that gives up on a server that is silent for `patience`.
    pub fn client(&self, patience: Duration) -> Result<Client> {
        let options = ClientOptions::new()
            .with_connect_timeout(CONNECT_TIMEOUT)
            .with_timeout_disabled()
            .with_read_timeout(patience)
            .with_default_content_type("text/plain; charset=utf-8");
        let retry = RetryConfig { max_retries: RETRIES, retry_timeout: RETRY_TIMEOUT, ..RetryConfig::default() };
        // A pooled connection dies with the runtime that made it, and a caller's may not last.
        let connector = SpawnedReqwestConnector::new(runtime::shared()?.handle().clone());
        let built = match self.service {
            Service::Azure => {
                let start = MicrosoftAzureBuilder::new().with_client_options(options).with_retry(retry);
                self.azure(start)?.with_http_connector(connector).build().map(|client| Arc::new(client) as Client)
            }
            Service::S3 => {
                let start = AmazonS3Builder::new().with_client_options(options).with_retry(retry);
                self.s3(start)?.with_http_connector(connector).build().map(|client| Arc::new(client) as Client)
            }
        };
        built.map_err(|error| Error::invalid(self.reason(&error)))
    }

    /// Other tools' variables have the same prefixes, and are passed over.
    fn known<Key: std::str::FromStr>(&self, prefix: &str) -> Result<Vec<(Key, &String)>> {
        let is_plain = |url: url::Url| url.has_host() && url.query().is_none() && url.password().is_none();
        let mut known = Vec::new();
        for (name, value) in self.variables.iter().filter(|(name, _)| name.starts_with(prefix)) {
            let Ok(key) = name.to_lowercase().parse() else { continue };
            if name.contains("_ENDPOINT") && !name.contains("_USE_") && !url::Url::parse(value).is_ok_and(is_plain) {
                return Err(Error::invalid(format!("{name} must be a URL with no token or password in it")));
            }
            known.push((key, value));
        }
        Ok(known)
    }

    fn azure(&self, start: MicrosoftAzureBuilder) -> Result<MicrosoftAzureBuilder> {
        use AzureConfigKey::*;
        let builder =
            self.known(AZURE)?.into_iter().fold(start, |builder, (key, value)| builder.with_config(key, value));
        let has = |key| is_set(builder.get_config_value(&key));
        let is_application = has(ClientId) && has(AuthorityId) && (has(ClientSecret) || has(FederatedTokenFile));
        let is_chosen = builder.get_config_value(&CredentialType).is_some_and(|kind| kind != "auto");
        if !(is_application || is_chosen || [AccessKey, SasKey, Token, UseAzureCli, UseEmulator].into_iter().any(has)) {
            return Err(no_credentials(
                "AZURE_STORAGE_ACCOUNT_NAME, and AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN",
            ));
        }
        Ok(builder.with_container_name(&self.container))
    }

    fn s3(&self, start: AmazonS3Builder) -> Result<AmazonS3Builder> {
        use AmazonS3ConfigKey::*;
        let builder = self.known(AWS)?.into_iter().fold(start, |builder, (key, value)| builder.with_config(key, value));
        let has = |key| is_set(builder.get_config_value(&key));
        let has_role = (has(WebIdentityTokenFile) && has(RoleArn))
            || (has(ContainerCredentialsFullUri) && has(ContainerAuthorizationTokenFile));
        if !(has_role || [AccessKeyId, ContainerCredentialsRelativeUri, MetadataEndpoint].into_iter().any(has)) {
            return Err(no_credentials("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
        }
        Ok(builder.with_bucket_name(&self.container))
    }

    /// The innermost cause. Of a server's answer only the code is kept, since the rest may quote the request.
    pub fn reason(&self, error: &object_store::Error) -> String {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let whole = causes.last().map(ToString::to_string).unwrap_or_default();
        let code = whole.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next());
        let said = whole.split(['<', '{', '\n', '?']).next().unwrap_or_default();
        let said = said.trim_end_matches([' ', ':', '\u{feff}']);
        self.variables.redact(code.map_or_else(|| said.to_owned(), |code| format!("{said} ({code})")))
    }
}

fn is_set(value: Option<String>) -> bool {
    value.is_some_and(|value| !["false", "0", "off", "no", "n"].contains(&value.to_lowercase().as_str()))
}

/// The library would ask the cloud's metadata address, which is slow to fail on any other machine.
fn no_credentials(variables: &str) -> Error {
    Error::invalid("the environment has no credentials for it").with_hint(format!("set {variables}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(variables: &[(&str, &str)]) -> Settings {
        let variables = Variables::new(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        Settings { service: Service::Azure, container: "container".into(), variables }
    }

    #[test]
    fn no_client_is_made_without_credentials() {
        let settings = settings(&[
            ("AZURE_STORAGE_ACCOUNT_NAME", "account"),
            ("AZURE_STORAGE_ACCOUNT_KEY", " "),
            ("AZURE_USE_AZURE_CLI", "false"),
            ("AWS_REGION", "eu-west-1"),
        ]);
        for refusal in [settings.azure(Default::default()).err(), settings.s3(Default::default()).err()] {
            assert!(refusal.unwrap().to_string().contains("no credentials"));
        }
    }

    #[test]
    fn an_endpoint_may_hold_no_token() {
        let refusal = |name, value| settings(&[(name, value)]).known::<AzureConfigKey>(AZURE).err();
        let said = refusal("AZURE_STORAGE_ENDPOINT", "http://127.0.0.1/?sig=hush").unwrap().to_string();
        assert!(said.contains("AZURE_STORAGE_ENDPOINT") && !said.contains("hush"), "{said}");
        assert!(refusal("AZURE_OPENAI_ENDPOINT", "another tool's").is_none());
    }
}
