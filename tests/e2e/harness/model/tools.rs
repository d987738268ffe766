//! Each runtime's names for the same tools.

use serde_json::{Value, json};

use super::dialects::Answer;

pub fn offered(request: &Value) -> Vec<String> {
    let tools = request["tools"].as_array().into_iter().flatten();
    let tools = tools.flat_map(|tool| tool["functionDeclarations"].as_array().cloned().unwrap_or(vec![tool.clone()]));
    tools.filter_map(|tool| Some(tool.get("function").unwrap_or(&tool)["name"].as_str()?.to_owned())).collect()
}

pub fn shell(request: &Value, command: &str) -> Answer {
    first_offered(
        request,
        [
            ("Bash", json!({ "command": command })),
            ("exec_command", json!({ "cmd": command })),
            ("bash", json!({ "command": command, "description": "A command" })),
            ("run_shell_command", json!({ "command": command })),
            ("shell", json!({ "command": command })),
        ],
    )
}

pub fn write(request: &Value, path: &str, line: &str) -> Answer {
    let (file, content) = (format!("/workspace/{path}"), format!("{line}\n"));
    let path_key = if offered(request).contains(&"bash".to_owned()) { "filePath" } else { "path" };
    first_offered(
        request,
        [
            ("Write", json!({ "file_path": file, "content": content })),
            ("write", json!({ path_key: file, "content": content })),
            ("write_file", json!({ "file_path": file, "content": content })),
            ("apply_patch", json!(format!("*** Begin Patch\n*** Add File: {path}\n+{content}*** End Patch\n"))),
        ],
    )
}

/// Claude Code and Codex offer an MCP tool only once it was searched for, and take a call to it all the same.
pub fn mcp(request: &Value, server: &str, tool: &str, input: Value) -> Answer {
    match offered(request).into_iter().find(|name| name.ends_with(&format!("_{tool}")) || name == tool) {
        Some(name) => Answer::call(&name, input),
        None if request.get("input").is_some() => {
            Answer::Call { name: tool.to_owned(), namespace: Some(format!("mcp__{server}")), input }
        }
        None => Answer::call(&format!("mcp__{server}__{tool}"), input),
    }
}

fn first_offered<const N: usize>(request: &Value, calls: [(&str, Value); N]) -> Answer {
    let offered = offered(request);
    let call = calls.into_iter().find(|(name, _)| offered.iter().any(|offered| offered == name));
    call.map_or(Answer::Text("I have no such tool."), |(name, input)| Answer::call(name, input))
}
