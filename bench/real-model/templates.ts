// SmolLM2's own chat template leaves tools out. These two put its card's prompt for tools into the system message, and
// write calls as that prompt asks for them. The card gives no form for a tool's result. With a bare one, the model
// repeats its call without end, so a sentence follows it.

const RESULT_BEFORE = "Result:\n";
const RESULT_AFTER = "\n\nIf this completes my request, answer in one sentence with no tool call.";

/** For llama.cpp. */
export function jinjaTemplate(card: string): string {
  const [before, after] = readToolPrompt(card);
  return `<|im_start|>system
{% if tools %}${before}{{ tools | tojson }}${after}

{% endif %}{% if messages[0].role == "system" %}{{ messages[0].content }}{% endif %}<|im_end|>
{% for message in messages %}
{%- if message.role == "tool" %}<|im_start|>user
${RESULT_BEFORE}{{ message.content }}${RESULT_AFTER}<|im_end|>
{% elif message.role != "system" or not loop.first %}<|im_start|>{{ message.role }}
{{ message.content or "" }}
{%- if message.tool_calls %}<tool_call>[
{%- for call in message.tool_calls %}{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
{%- if not loop.last %}, {% endif %}{% endfor %}]</tool_call>
{%- endif %}<|im_end|>
{% endif %}
{%- endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}`;
}

/** For Ollama. */
export function goTemplate(card: string): string {
  const [before, after] = readToolPrompt(card);
  return `<|im_start|>system
{{ if .Tools }}${before}{{ json .Tools }}${after}

{{ end }}{{ .System }}<|im_end|>
{{ range .Messages }}
{{- if eq .Role "tool" }}<|im_start|>user
${RESULT_BEFORE}{{ .Content }}${RESULT_AFTER}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}
{{- if .ToolCalls }}<tool_call>[
{{- range $place, $call := .ToolCalls }}{{ if $place }}, {{ end }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{- end }}]</tool_call>
{{- end }}<|im_end|>
{{ end }}
{{- end }}<|im_start|>assistant
`;
}

/** What comes before the list of tools, and what after. */
function readToolPrompt(card: string): [string, string] {
  const [, before, after] = /Template\("""(.*?)\{\{ tools \}\}(.*?)"""\)/s.exec(card) ?? [];
  if (!before || !after) throw new Error("The model's card has no prompt for tools.");
  return [before, after];
}
