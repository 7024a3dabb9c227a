// The review on its own.

import { start } from "./shell.js";

start();
