"""`red-lsp-server` knows the dialect."""

import json


def frame(**message):
    text = json.dumps({"jsonrpc": "2.0", **message})
    return f"Content-Length: {len(text)}\r\n\r\n{text}"


def test_an_editor_gets_the_error_of_an_op(installed):
    source = """func.func @f(%x: tensor<4xf32>) {
      %y = red.reduce sum %x axis = 3 : tensor<4xf32> -> tensor<f32>
      return
    }"""
    document = {"uri": "file:///a.mlir", "languageId": "mlir", "version": 1, "text": source}
    session = [
        frame(id=0, method="initialize", params={"capabilities": {}}),
        frame(method="textDocument/didOpen", params={"textDocument": document}),
        frame(id=1, method="shutdown"),
        frame(method="exit"),
    ]
    output = installed.run(installed.prefix / "bin/red-lsp-server", input="".join(session))
    replies = [json.loads(each[each.index("{") :]) for each in output.split("Content-Length")[1:]]
    ((problem,),) = (each["params"]["diagnostics"] for each in replies if "params" in each)
    assert problem["range"]["start"]["line"] == 1
    assert "axis" in problem["message"]
