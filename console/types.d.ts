/** A string or number always becomes a text node. What is null or false is left out. */
type Child = Node | string | number | null | undefined | false | Child[];

type Query = Record<string, string | number | boolean | null | undefined>;

type Tone = "good" | "warn" | "bad" | "plain";

/** A heading, and the cell under it for a row. */
type Column<Row> = [heading: string, cell: (row: Row) => Child, kind?: "number"];

interface Page<Row> {
  data: Row[];
  next: string | null;
}

interface View {
  title: string;
  /** What kind of thing the title names. */
  kind?: string;
  summary?: Child;
  actions?: Child;
  body: Child;
  /** Draws the page again after this long. */
  pollMs?: number | false;
}

type Render = (params: URLSearchParams) => Promise<View>;
