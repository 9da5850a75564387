// What src/report/html/ writes into the page. `Packed` is a list of numbers, which numbers.js reads.

type Packed = string;
type Severity = 'critical' | 'warning' | 'info';

interface Step { text?: string; command?: string }

interface Finding {
  severity: Severity | 'resolved';
  kind: string;
  place: string;
  hosts: string[];
  /** Of the ledger, on which it claims time. */
  lines: string[];
  message: string;
  evidence: string[];
  period: string;
  jobs: string[];
  cost: string;
  action: Step[];
}

interface Check { name: string; status: 'passed' | 'found' | 'not_checked'; detail: string; collect: Step[] }

interface Block { kind: string; note?: string }

interface ParagraphBlock extends Block { steps: Step[] }

interface TableBlock extends Block {
  columns: string[];
  /** A letter for each column: "l" for text, "r" for numbers. */
  align: string;
  /** Cells with tabs between them. */
  rows: string[];
  total: string;
}

interface LinesBlock extends Block {
  title: string;
  yTitle: string;
  xTitle: string;
  time: boolean;
  /** A line without `x` has that of the line before it. */
  lines: {name: string; x?: Packed; y: Packed; low?: Packed; high?: Packed}[];
  marks?: [number | null, string][];
  /** The width that a point stands for, where the lines were thinned. */
  step?: number;
}

interface HeatMapBlock extends Block {
  title: string;
  unit: string;
  decimals: number;
  rows: string[];
  links: string[];
  columns: string[];
  cells: Packed;
  centre: number | null;
  low: number | null;
  high: number | null;
}

interface EstimatesBlock extends Block {
  title: string;
  unit: string;
  log: boolean;
  reference: number | null;
  rows: [name: string, value: number | null, low: number | null, high: number | null][];
}

interface TimelineBlock extends Block {
  title: string;
  xTitle: string;
  time: boolean;
  events: [row: string, kind: string, label: string, x: number | null][];
}

interface GraphBlock extends Block {
  title: string;
  legend: string;
  edges: [from: string, to: string, label: string, weight: number, dashed: boolean][];
}

interface ScatterBlock extends Block {
  title: string;
  xTitle: string;
  yTitle: string;
  xNames: string[];
  series: {name: string; x: Packed; y: Packed; joined: boolean; colour: string}[];
}

interface BarsBlock extends Block {
  title: string;
  unit: string;
  series: string[];
  colours: string[];
  upright: boolean;
  rows: [name: string, ...values: (number | null)[]][];
}

interface LedgerBlock extends Block {
  title: string;
  prices: string;
  rows: [line: string, gpuHours: number, cost: number | null][];
}

interface Section {
  id: string;
  title: string;
  group: string;
  leads: boolean;
  isStory: boolean;
  /** Made by the page itself, from the fleet. */
  isBrief?: boolean;
  findings: number[];
  blocks: Block[];
}

/** In seconds since 1970. */
type Period = [from: number, until: number];

interface Pointer { finding: number; label: string; text: string; command: string }

interface Overview {
  headline: string;
  unexamined: string;
  remarks: string[];
  period: Period | null;
  ledger: LedgerBlock;
  costInWords: string;
  changesInWords: string;
  changes: Pointer[];
  actions: Pointer[];
  leftOut: string[];
}

/** For each phase: its start, a digit for its line, and its job's number. The last edge is the end. */
type PackedLane = [edges: Packed, lines: string, jobs: Packed];

interface FleetData {
  whole: Period | null;
  step: number;
  isMapped: boolean;
  /** The ledger's, by digit. */
  lines: string[];
  nodes: {
    name: string;
    rack: string;
    /** 0: "GPU n", by its place. null: it has no name. */
    gpus: (string | 0 | null)[];
    /** A line's digit for each GPU. */
    mostly: string;
    marks: [time: number | null, gpu: number | null, standing: string, label: string, finding: number | null][];
  }[];
  /** Of the first nodes. A null lane repeats the one before. Jobs are numbered as they first appear. */
  courses: [lanes: (PackedLane | null)[], jobs: [id: string, about: string][]][];
}

interface PageData {
  command: string;
  title: string;
  answer: Step[];
  counts: Record<Severity, number>;
  findings: Finding[];
  checks: Check[];
  warnings: string[];
  assumptions: string[];
  inputs: TableBlock;
  notes: string[];
  sections: Section[];
  overview?: Overview;
  fleet?: FleetData;
}

/** What the blocks of one section share while it is shown. */
interface Scope {
  /** Aborted when the section is taken off the page. */
  signal: AbortSignal;
}

// The part of dygraphs that the page uses.
declare class Dygraph {
  static defaultInteractionModel: Record<string, unknown>;
  constructor(container: HTMLElement, rows: unknown[][], options: object);
  updateOptions(options: object): void;
  setVisibility(line: number, visible: boolean): void;
  visibility(): boolean[];
  xAxisRange(): [number, number];
  isZoomed(axis?: 'x' | 'y'): boolean;
  resetZoom(): void;
  resize(): void;
  destroy(): void;
  toDomXCoord(x: number): number;
  toDomYCoord(y: number): number;
}
