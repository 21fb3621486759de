// Each panel connects itself to the state when it is imported.
import "./double-clicks.js";
import "./graph/panel.js";
import "./panels/design.js";
import "./panels/map.js";
import "./panels/messages.js";
import "./panels/plan.js";
import "./panels/reason.js";
import "./panels/source.js";
import "./panels/toolbar.js";
import { openFile } from "./file.js";
import { offerExamples } from "./panels/dialogs.js";

const isNew = await openFile();
if (isNew) offerExamples();
