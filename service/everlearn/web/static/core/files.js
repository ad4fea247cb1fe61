// Files as uploads need them: each one named by its path inside the folder that it came in.

export const named = (file, name) => new File([file], name, { type: file.type });

export const pickedFiles = (input) =>
  [...input.files].map((file) => named(file, file.webkitRelativePath || file.name));

const promised = (start) => new Promise(start);

async function filesOf(entry) {
  if (entry.isFile) return [named(await promised(entry.file.bind(entry)), entry.fullPath.slice(1))];
  const reader = entry.createReader();
  const files = [];
  // A folder is listed about a hundred entries at a time.
  for (let batch; (batch = await promised(reader.readEntries.bind(reader))).length;) {
    files.push(await Promise.all(batch.map(filesOf)));
  }
  return files.flat(2);
}

export async function droppedFiles(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  // What is dragged out of another page is a file with no entry on disk.
  const files = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry ? filesOf(entry) : [item.getAsFile()];
  });
  return (await Promise.all(files)).flat();
}

export const isArchive = (file) => /\.(zip|tar|tgz|gz|parquet)$/i.test(file.name);

export const isImage = (file) => file.type.startsWith("image/") || /\.hei[cf]$/i.test(file.name);

export const isVideo = (file) => file.type.startsWith("video/");

export const stem = (name) => name.replace(/(\.tar)?\.\w+$/i, "");

export const totalSize = (files) => files.reduce((sum, file) => sum + file.size, 0);
