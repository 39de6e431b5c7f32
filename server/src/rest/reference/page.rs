//! Renders the reference page: the table of contents, the operations by tag, and the types.

use leptos::prelude::*;
use serde_json::Value;

use super::json::{entries, items, text};
use super::schema::{definition, description, field_row, resolve, table, type_summary};

struct Operation {
    method: &'static str,
    path: &'static str,
    /// The operation's object in the OpenAPI document.
    spec: &'static Value,
}

pub fn render(document: &'static Value) -> impl IntoView {
    let base = text(&document["servers"][0]["url"]);
    let tags = || {
        items(&document["tags"])
            .iter()
            .map(|tag| (tag, operations(document, tag)))
            .filter(|(_, operations)| !operations.is_empty())
    };
    let contents = tags().map(|(tag, operations)| {
        let links = operations.iter().map(|operation| {
            view! { <a href=format!("#{}", text(&operation.spec["operationId"]))>{signature(operation)}</a> }
        });
        view! {
            <h2>{text(&tag["name"])}</h2>
            {links.collect_view()}
        }
    });
    let chapters = tags().map(|(tag, operations)| {
        view! {
            <h2>{text(&tag["name"])}</h2>
            <p>{description(tag)}</p>
            {operations.iter().map(section).collect_view()}
        }
    });
    let types = entries(&document["components"]["schemas"]).map(|(name, schema)| {
        view! {
            <section id=name.as_str()>
                <h3>{name.as_str()}</h3>
                <p>{description(schema)}</p>
                {definition(schema)}
            </section>
        }
    });

    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <title>"Onbeat REST reference"</title>
                <link rel="stylesheet" href=format!("{base}/docs.css") />
            </head>
            <body>
                <header>
                    <h1>"Onbeat REST reference"</h1>
                    <p>
                        "Version " {text(&document["info"]["version"])} ". Paths lie under " <code>{base}</code>
                        ". To generate a client, use " <a href=format!("{base}/openapi.json")>"openapi.json"</a> "."
                    </p>
                    <p>{description(&document["info"])}</p>
                </header>
                <nav aria-label="Calls">{contents.collect_view()} <h2><a href="#types">"Types"</a></h2></nav>
                <main>{chapters.collect_view()} <h2 id="types">"Types"</h2> {types.collect_view()}</main>
            </body>
        </html>
    }
}

/// Returns the operations whose first tag is `tag`.
fn operations(document: &'static Value, tag: &Value) -> Vec<Operation> {
    let candidates = entries(&document["paths"]).flat_map(|(path, methods)| {
        ["get", "post", "put", "patch", "delete"].map(|method| Operation {
            method,
            path,
            spec: &methods[method],
        })
    });
    candidates
        .filter(|operation| operation.spec["tags"][0] == tag["name"])
        .collect()
}

fn signature(operation: &Operation) -> AnyView {
    view! {
        <b class=operation.method>{operation.method.to_uppercase()}</b>
        " "
        <span>{operation.path}</span>
    }
    .into_any()
}

fn section(operation: &Operation) -> AnyView {
    let spec = operation.spec;
    let parameters: Vec<_> = items(&spec["parameters"])
        .iter()
        .filter(|parameter| parameter["in"] != "path")
        .map(|parameter| {
            let note = (parameter["in"] == "header").then_some("header");
            field_row(
                text(&parameter["name"]),
                note,
                &parameter["schema"],
                parameter,
            )
        })
        .collect();
    let body = entries(&spec["requestBody"]["content"]).map(|(media_type, content)| {
        let schema = resolve(&content["schema"]);
        let example = schema["examples"].get(0).or(content.get("example")).map(|example| {
            view! { <pre>{example.as_str().map_or_else(|| format!("{example:#}"), str::to_owned)}</pre> }
        });
        view! {
            <h4>"Body " <code>{media_type.as_str()}</code></h4>
            {definition(schema)}
            {example}
        }
    });
    let (replies, errors): (Vec<_>, Vec<_>) =
        entries(&spec["responses"]).partition(|(status, _)| status.starts_with('2'));
    let statuses = errors
        .iter()
        .map(|(status, _)| status.as_str())
        .collect::<Vec<_>>()
        .join(" ");

    view! {
        <section id=text(&spec["operationId"])>
            <h3>{signature(operation)}</h3>
            <p><strong>{text(&spec["summary"])}</strong> " " {description(spec)}</p>
            {(!parameters.is_empty()).then(|| view! { <h4>"Parameters"</h4> {table(parameters)} })}
            {body.collect_view()}
            <h4>"Reply"</h4>
            {table(replies.into_iter().map(response_row).collect())}
            <details>
                <summary>"Errors: " {statuses}</summary>
                {table(errors.into_iter().map(response_row).collect())}
            </details>
        </section>
    }
    .into_any()
}

fn response_row((status, response): (&'static String, &'static Value)) -> AnyView {
    view! {
        <tr>
            <th scope="row">{status.as_str()}</th>
            <td>{entries(&response["content"]).next().map(|(_, content)| type_summary(&content["schema"]))}</td>
            <td>{description(response)}</td>
        </tr>
    }
    .into_any()
}
