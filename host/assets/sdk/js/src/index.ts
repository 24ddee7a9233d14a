export * from "./code";
export * from "./entries";
export type * from "./fields";
export * from "./host";
