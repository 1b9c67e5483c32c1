"""What `import onnxruntime` finds in a child process. It puts gcops's module in its own place."""

import gcops.onnxruntime

gcops.onnxruntime.install()
