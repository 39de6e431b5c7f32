//! The lines that connect an executor. Each reads its token from the environment, so none holds a secret.

use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Platform {
    Rust,
    Java,
    Go,
    Python,
    Standalone,
}

impl Platform {
    pub fn lines(self, server: &str, group: &str) -> String {
        // A name has no control characters, and for any other text these languages quote as JSON does.
        let name = Value::from(group);
        match self {
            Self::Rust => format!(
                r#"use onbeat_executor::{{Executor, Run}};

let executor = Executor::builder({name})
    .server("{server}")
    .token(std::env::var("ONBEAT_EXECUTOR_TOKEN")?)
    .handler("hello", |run: Run| async move {{
        run.log(format!("Hello, {{}}!", run.params()));
        Ok(())
    }});
executor.start().await?.run_until(tokio::signal::ctrl_c()).await;"#
            ),
            Self::Java => format!(
                "# application.properties (com.xuxueli:xxl-job-core)
xxl.job.admin.addresses={server}
xxl.job.executor.appname={}
xxl.job.accessToken=${{ONBEAT_EXECUTOR_TOKEN}}
xxl.job.admin.accessToken=${{ONBEAT_EXECUTOR_TOKEN}}",
                as_property(group)
            ),
            Self::Go => format!(
                r#"// import xxl "github.com/xxl-job/xxl-job-executor-go"
executor := xxl.NewExecutor(
    xxl.ServerAddr("{server}"),
    xxl.RegistryKey({name}),
    xxl.AccessToken(os.Getenv("ONBEAT_EXECUTOR_TOKEN")),
)
executor.Init()
executor.RegTask("hello", func(_ context.Context, run *xxl.RunReq) string {{
    return "Hello, " + run.ExecutorParams
}})
log.Fatal(executor.Run())"#
            ),
            Self::Python => format!(
                r#"import os
from pyxxl import ExecutorConfig, PyxxlRunner

app = PyxxlRunner(ExecutorConfig(
    xxl_admin_baseurl="{server}/api/",
    executor_app_name={name},
    access_token=os.environ["ONBEAT_EXECUTOR_TOKEN"],
))

@app.register(name="hello")
async def hello():
    return "Hello"

app.run_executor()"#
            ),
            Self::Standalone => {
                format!("onbeat-executor --server '{server}' --group='{}'", group.replace('\'', r"'\''"))
            }
        }
    }
}

/// Java reads a properties file as Latin-1.
fn as_property(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_groups_name_stays_text_in_every_language() {
        for (platform, quoted) in [
            (Platform::Rust, r#"builder("账'\"\\")"#),
            (Platform::Go, r#"RegistryKey("账'\"\\")"#),
            (Platform::Python, r#"executor_app_name="账'\"\\","#),
            (Platform::Java, r#"appname=\u8d26'"\u005c"#),
            (Platform::Standalone, r#"--group='账'\''"\'"#),
        ] {
            assert!(platform.lines("http://onbeat.example", r#"账'"\"#).contains(quoted), "{quoted}");
        }
    }
}
